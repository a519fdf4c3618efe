"""A client for a gazeseg server."""

from gazeseg_client.asynchronous import AsyncClient
from gazeseg_client.blocking import Client, Session
from gazeseg_client.results import Event, GazesegError, Image, Segmentation, SegmentedObject
from gazeseg_client.session import AsyncSession
from gazeseg_client.tracking import Tracking

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "Event",
    "GazesegError",
    "Image",
    "Segmentation",
    "SegmentedObject",
    "Session",
    "Tracking",
]
