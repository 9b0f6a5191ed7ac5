"""Drives v1 by its endpoint setting, and beta and the batches through the proxy."""

import os

from google.oauth2.credentials import Credentials
from googleapiclient.discovery import build
from googleapiclient.errors import HttpError

here = {"project": "example-project", "zone": "us-central1-a"}
for version, options in ("v1", {"api_endpoint": os.environ["BERTH_URL"] + "/compute/v1/"}), ("beta", None):
    compute = build("compute", version, credentials=Credentials("sandbox"), static_discovery=True, client_options=options)
    reservations, waits = compute.reservations(), 0
    for i in range(3):
        machines = {"count": i + 1, "instanceProperties": {"machineType": "a4x-highgpu-4g"}}
        op = reservations.insert(**here, body={"name": f"r{i}", "specificReservation": machines}).execute()
        while op["status"] != "DONE":
            op, waits = compute.zoneOperations().wait(**here, operation=op["name"]).execute(), waits + 1
    pages, request = [], reservations.list(**here, maxResults=2)
    while request:
        page = request.execute()
        pages.append([r["name"] for r in page["items"]])
        request = reservations.list_next(request, page)
    print(version, "waits:", waits, "pages:", pages)

    # The library turns a query this long into a POST.
    found = reservations.list(**here, filter=f'name eq "r1|{"x" * 2200}"').execute()
    print("long filter:", [r["name"] for r in found["items"]])
    try:
        reservations.get(**here, reservation="missing").execute()
    except HttpError as e:
        print("missing:", e.status_code)

    counts = []
    batch = compute.new_batch_http_request(lambda _, r, error: counts.append(error or int(r["specificReservation"]["count"])))
    for i in range(3):
        batch.add(reservations.get(**here, reservation=f"r{i}"))
    batch.execute()
    print("batch:", counts)
    for i in range(3):
        reservations.delete(**here, reservation=f"r{i}").execute()
