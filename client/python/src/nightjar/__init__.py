"""Client of nightjard, which reduces telescope frames as they are read out.

    with nightjar.Client("127.0.0.1:7470") as client:
        answer = client.submit(pixels, header).result()
        stack = client.fetch(answer.observation_id).ccddata()
"""

from nightjar._calls import NightjarError, Tls, UnavailableError
from nightjar._frames import FrameType, Source
from nightjar._nights import SavedNight
from nightjar._results import Answer, Finished, Product, Update
from nightjar.aio import AsyncClient
from nightjar.client import Client, ProductKind, Subscription

__version__ = "0.1.0"

__all__ = [
    "Answer", "AsyncClient", "Client", "Finished", "FrameType", "NightjarError", "Product", "ProductKind",
    "SavedNight", "Source", "Subscription", "Tls", "UnavailableError", "Update",
]
