"""Prints each object that a Tobii Pro tracker's user dwells on, with IMAGE shown at full screen.

python tobii_pro.py IMAGE
"""

import sys
from typing import Any

import tobii_research

from gazeseg_client import Client

tracker = tobii_research.find_all_eyetrackers()[0]

with Client() as client, client.session(sys.argv[1], frame={"units": "normalized"}) as session:

    def forward(gaze: dict[str, Any]) -> None:
        eyes = [
            gaze[f"{eye}_gaze_point_on_display_area"] for eye in ("left", "right") if gaze[f"{eye}_gaze_point_validity"]
        ]
        x, y = (sum(eye[axis] for eye in eyes) / len(eyes) if eyes else None for axis in (0, 1))
        session.add_sample(gaze["system_time_stamp"] / 1000, x, y)

    print("Watch at", session.link)
    tracker.subscribe_to(tobii_research.EYETRACKER_GAZE_DATA, forward, as_dictionary=True)
    try:
        for event in session.events():
            if event.type == "dwell":
                print("selected object", event.object, flush=True)
    finally:
        tracker.unsubscribe_from(tobii_research.EYETRACKER_GAZE_DATA, forward)
