"""A PsychoPy trial that lasts until the participant dwells on an object. The mouse stands in for a tracker.

python psychopy_trial.py IMAGE
"""

import sys

from psychopy import core, event, visual

from gazeseg_client import Client

window = visual.Window(fullscr=True, units="pix")
picture = visual.ImageStim(window, sys.argv[1])
mouse, clock = event.Mouse(win=window), core.Clock()

# PsychoPy counts from the window's centre with y up; `image_rect` is always from the top-left.
screen, size = [int(side) for side in window.size], [int(side) for side in picture.size]
frame = {
    "origin": "center",
    "screen": screen,
    "image_rect": [(screen[0] - size[0]) / 2, (screen[1] - size[1]) / 2, *size],
}

with Client() as client, client.session(sys.argv[1], frame=frame) as session:
    selected = None
    while selected is None and not event.getKeys(["escape"]):
        picture.draw()
        window.flip()
        session.add_sample(clock.getTime() * 1000, *mouse.getPos())
        selected = next((news.object for news in session.poll() if news.type == "dwell"), None)

window.close()
print("selected object", selected)
