"""The daemon's API as a stranger sees it: the .proto files and plain gRPC, with no library of ours."""

import functools
import io
import queue
import subprocess
import tempfile

import grpc
import numpy as np
from astropy.io import fits
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import programs

PROTO = programs.ROOT / "proto"


@functools.cache
def pool():
    with tempfile.NamedTemporaryFile() as compiled:
        subprocess.run(
            [
                "protoc",
                "-I",
                PROTO,
                "-I",
                "/usr/share/grpc-proto",
                "--include_imports",
                "-o",
                compiled.name,
                "nightjar/v1/reducer.proto",
                "nightjar/v1/insight.proto",
                "grpc/health/v1/health.proto",
                "grpc/reflection/v1alpha/reflection.proto",
            ],
            check=True,
        )
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    own = descriptor_pool.DescriptorPool()
    for file in files:
        own.Add(file)
    return own


def name_of(message, field):
    """An enum field's value, without its prefix: "STACKED"."""
    enum = message.DESCRIPTOR.fields_by_name[field].enum_type
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return enum.values_by_number[getattr(message, field)].name.removeprefix(prefix)


def code_of(call):
    """The gRPC code that a call ends with."""
    try:
        call()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def file_frame(path, **header):
    return {"id": path.name, "path": str(path), **header}, path.read_bytes()


def star_frame(number, size=96, cards=(), **header):
    """Bare pixels of a small dithered field, which is the same in every frame."""
    stars, noise = np.random.default_rng(1), np.random.default_rng(100 + number)
    y, x = np.mgrid[:size, :size] - np.array(star_shift(number))[::-1, None, None]
    image = np.full((size, size), 500.0)
    for star_x, star_y, peak in stars.uniform((10, 10, 1500), (size - 10, size - 10, 9000), (12, 3)):
        image += peak * np.exp(-((x - star_x) ** 2 + (y - star_y) ** 2) / (2 * 1.4**2))
    start = np.datetime64("2026-01-15T02:00:00") + 12 * number
    cards = [
        *cards,
        "IMAGETYP= 'LIGHT'",
        "OBJECT  = 'Trial'",
        "FILTER  = 'R'",
        "EXPTIME = 10",
        "GAIN    = 1",
        "RDNOISE = 3",
        f"DATE-OBS= '{start}'",
    ]
    raw = {"type": "PIXEL_TYPE_UINT16", "width": size, "height": size, "cards": [c.encode() for c in cards]}
    return {"id": f"f{number}", "raw": raw, **header}, noise.poisson(image).astype("<u2").tobytes()


def star_shift(number):
    """Where the stars of that frame are, from those of frame 0."""
    return 3 * (number % 3), 3 * (number // 3 % 3)


def as_fits(frame, kind=fits.PrimaryHDU):
    header, data = frame
    raw = header["raw"]
    cards = fits.Header([fits.Card.fromstring(card.decode()) for card in raw["cards"]])
    return kind(np.frombuffer(data, "<u2").reshape(raw["height"], raw["width"]).copy(), cards)


def file_bytes(*hdus):
    file = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(file)
    return file.getvalue()


def planes(product):
    with fits.open(io.BytesIO(product), checksum=True) as hdus:
        return {hdu.name: hdu.data.copy() for hdu in hdus if hdu.data is not None}


def same_planes(one, other):
    """Bit for bit."""
    one, other = planes(one), planes(other)
    return one.keys() == other.keys() and all(one[name].tobytes() == other[name].tobytes() for name in one)


def gather(responses):
    """Yields (kind, value) for each event, with the chunks of a product joined as (info, bytes)."""
    for response in responses:
        [(field, value)] = response.ListFields()
        if field.name != "product":
            yield field.name, value
            continue
        if value.HasField("info"):
            info, data = value.info, bytearray()
        data += value.data
        if len(data) >= info.size:
            assert len(data) == info.size
            yield "product", (info, bytes(data))


class Wire:
    def __init__(self, daemon, credentials=None, token=None, options=()):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1), *options]
        self.channel = (
            grpc.secure_channel(daemon.address, credentials, options)
            if credentials
            else grpc.insecure_channel(daemon.address, options)
        )
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def call(self, method, requests=None, of="nightjar.v1.Reducer", **fields):
        """`requests` is an iterable of dictionaries, for a method that takes a stream."""
        described = pool().FindServiceByName(of).methods_by_name[method]
        factory = message_factory.MessageFactory(pool())
        request, response = map(factory.GetPrototype, (described.input_type, described.output_type))
        streams = method in ("FinishObservation", "FetchProduct", "FetchNight", "Subscribe")
        kind = "stream_stream" if requests is not None else "unary_stream" if streams else "unary_unary"
        stub = getattr(self.channel, kind)(f"/{of}/{method}", request.SerializeToString, response.FromString)
        argument = request(**fields) if requests is None else (request(**one) for one in requests)
        return stub(argument, metadata=self.metadata, timeout=5 * programs.TIMEOUT)

    @staticmethod
    def requests(frames, chunk=1 << 20, **settings):
        yield {"settings": settings}
        for header, data in frames:
            yield {"header": {"size": len(data), **header}}
            yield from ({"data": data[at:at + chunk]} for at in range(0, len(data), chunk))

    def submit(self, frames, **settings):
        """The answers in the order sent, each with its last word on durability."""
        answers = {}
        for kind, value in gather(self.call("Submit", self.requests(frames, **settings))):
            if kind == "answer":
                assert value.sequence not in answers
                answers[value.sequence] = value
            else:
                assert name_of(answers[value.sequence], "durability") == "PENDING"
                answers[value.sequence].durability = value.durability
                answers[value.sequence].result.reason += value.reason
        return [answers[sequence] for sequence in range(len(answers))]

    def open_stream(self):
        """A queue of requests, which None ends, and the responses."""
        requests = queue.Queue()
        return requests, self.call("Submit", iter(requests.get, None))

    def observations(self, **fields):
        return list(self.call("ListObservations", **fields).observations)

    def describe(self, observation_id, **fields):
        return self.call("DescribeObservation", observation_id=observation_id, **fields)

    def fetch(self, kind, **fields):
        [(_, product)] = gather(self.call("FetchProduct", kind=f"PRODUCT_KIND_{kind}", **fields))
        return product

    def finish(self, observation_id, **fields):
        """The observation, its frames' results, and the products as (info, bytes)."""
        events = list(
            gather(self.call("FinishObservation", observation_id=observation_id, send_stack=True, **fields))
        )
        assert events[-1][0] == "finished"
        return (
            events[-1][1],
            [frame for kind, page in events if kind == "frames" for frame in page.frames],
            [product for kind, product in events if kind == "product"],
        )

    def stack(self, observation_id):
        return self.finish(observation_id)[2][-1][1]
