"""A scene camera that moves with the head: which place each fixation is on, and which places show the same thing."""

import gazeseg.video  # noqa: F401 (it says so if the `video` extra is missing)
