"""Reserves two racks and lists them. Start 'berth serve --sandbox' first."""

import os

from google.oauth2.credentials import Credentials
from googleapiclient.discovery import build

URL: str = os.environ.get("BERTH_URL", "http://127.0.0.1:8470")
HERE: dict[str, str] = {"project": "example-project", "zone": "us-central1-a"}


def main() -> None:
    compute = build(
        "compute", "v1", credentials=Credentials("sandbox"), static_discovery=True,
        client_options={"api_endpoint": URL + "/compute/v1/"},
    )
    machines = {"count": 36, "instanceProperties": {"machineType": "a4x-highgpu-4g"}}
    started = compute.reservations().insert(**HERE, body={"name": "train", "specificReservation": machines}).execute()
    done = compute.zoneOperations().wait(**HERE, operation=started["name"]).execute()
    if "error" in done:
        raise SystemExit(done["error"]["errors"][0]["message"])

    block = "reservations/train/reservationBlocks/train-block-0001"
    for rack in compute.reservationSubBlocks().list(**HERE, parentName=block).execute()["items"]:
        print(rack["name"], rack["count"], rack["healthInfo"]["healthStatus"])


if __name__ == "__main__":
    main()
