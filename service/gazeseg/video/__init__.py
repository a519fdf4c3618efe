"""Video: its frames, and objects followed through them."""

from importlib.util import find_spec

from gazeseg.errors import ModelUnavailable

if not (find_spec("av") and find_spec("cv2")):
    raise ModelUnavailable('video needs PyAV and OpenCV: install gazeseg with its "video" extra')
