"""Runs gcloud in forks of one process that has already imported it, since importing is most of a command's time.

    prefork.py serve SOCKET GCLOUD_PY         imports gcloud, and forks for each caller
    prefork.py call SOCKET GCLOUD_PY ARGS...  stands for 'python GCLOUD_PY ARGS...'

A fork takes its caller's arguments, environment, folder and standard streams, and runs one command.
"""

import marshal
import os
import socket
import sys

STREAMS = [0, 1, 2]

# Any other module is imported by the fork that needs it.
PRELOADED = [
    "googlecloudsdk.gcloud_main",
    "googlecloudsdk.api_lib.compute.base_classes",
    "googlecloudsdk.api_lib.compute.instance_utils",
    "googlecloudsdk.api_lib.compute.partner_metadata_utils",
    "googlecloudsdk.command_lib.compute.instances.flags",
    "googlecloudsdk.command_lib.compute.reservations.util",
    "googlecloudsdk.core.universe_descriptor.universe_descriptor",
    "googlecloudsdk.generated_clients.apis.compute.v1.compute_v1_client",
    "proto",
]


def call(address, argv):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"\0"], STREAMS)
        server.sendall(marshal.dumps((argv, dict(os.environ), os.getcwd())))
        server.shutdown(socket.SHUT_WR)
        status = server.recv(1)
    sys.exit(status[0] if status else "gcloud crashed: its fork ended without a status")


def serve(address, gcloud_py):
    import gc
    import importlib
    import signal

    gc.disable()  # a collection in a fork would copy every page
    sys.path[0] = os.path.dirname(gcloud_py)
    import gcloud

    for module in PRELOADED:
        importlib.import_module(module)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        print("listening", flush=True)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no fork has to be waited for
        while True:
            caller, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                try:
                    become(caller)
                    caller.send(bytes([exit_status(gcloud.main)]))
                except BaseException:
                    sys.excepthook(*sys.exc_info())
                os._exit(0)
            caller.close()


def become(caller):
    _, streams, _, _ = socket.recv_fds(caller, 1, len(STREAMS))
    for theirs, ours in zip(streams, STREAMS):
        os.dup2(theirs, ours)
    sys.argv[:], environment, folder = marshal.loads(caller.makefile("rb").read())
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)


def exit_status(main):
    try:
        main()
    except SystemExit as end:
        return end.code or 0
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


if sys.argv[1] == "serve":
    serve(*sys.argv[2:])
else:
    call(sys.argv[2], sys.argv[3:])
