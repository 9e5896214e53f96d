"""The stated limits, as a client meets them, and frames that must not do harm.

NIGHTJAR_LARGE=1 adds a 150-megapixel camera, which takes minutes and about 16 GB of memory on the CPU.
"""

import gzip
import os
import re
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import programs
from wire import Wire, code_of, name_of, planes, same_planes, star_frame


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.program.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10


def header_bytes(**cards):
    return fits.Header(list(cards.items())).tostring().encode()


def test_a_file_past_a_limit_is_refused_by_name_before_the_memory_is_taken(start_daemon):
    daemon = start_daemon("--device", "cpu")
    empty = header_bytes(SIMPLE=True, BITPIX=8, NAXIS=0, EXTEND=True)

    def image(*axes):
        sizes = {f"NAXIS{number}": size for number, size in enumerate(axes, start=1)}
        return header_bytes(SIMPLE=True, BITPIX=16, NAXIS=len(axes), **sizes)

    tiles = header_bytes(XTENSION="BINTABLE", BITPIX=8, NAXIS=2, NAXIS1=8, NAXIS2=20, PCOUNT=0, GCOUNT=1,
                         TFIELDS=1, TTYPE1="COMPRESSED_DATA", TFORM1="1PB", ZIMAGE=True, ZCMPTYPE="RICE_1",
                         ZBITPIX=16, ZNAXIS=3, ZNAXIS1=20000, ZNAXIS2=20000, ZNAXIS3=20, ZTILE1=20000,
                         ZTILE2=20000, ZTILE3=1) + bytes(2880)
    files = {
        "limit of 100000 a side": image(100_001, 1),
        "limit of 500000000 pixels": image(30_000, 30_000),
        "limit of 4194304 bytes": empty[:320] + b"COMMENT".ljust(80) * 60_000 + b"END".ljust(2880),
        "limit of 4096 HDUs": empty
        + header_bytes(XTENSION="IMAGE", BITPIX=8, NAXIS=0, PCOUNT=0, GCOUNT=1) * 4096,
        "limit of 4294967296 bytes": empty + tiles,
    }
    before = peak_memory(daemon)
    for packed in (bytes, gzip.compress):
        answers = Wire(daemon).submit(
            ({"id": f"{n}.fits"}, packed(data)) for n, data in enumerate(files.values())
        )
        for number, (limit, answer) in enumerate(zip(files, answers)):
            assert answer.result.reason.startswith(f"{number}.fits") and limit in answer.result.reason
    assert programs.SANITIZED or peak_memory(daemon) < before + (200 << 20)


def large_file(path, beginning=b"", size=300 << 20):
    """It takes no room on the disk."""
    with open(path, "wb") as file:
        file.write(beginning)
        file.truncate(size)
    return path


TOO_MANY_PIXELS = header_bytes(SIMPLE=True, BITPIX=8, NAXIS=2, NAXIS1=22_400, NAXIS2=22_400)


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_the_daemon_takes_no_memory_for_the_rest_of_a_file_whose_header_is_past_a_limit(daemon, packed):
    before = peak_memory(daemon)
    beginning = packed(TOO_MANY_PIXELS + np.random.default_rng(1).bytes(1 << 20))
    refused, next_one = Wire(daemon).submit([({"id": "vast"}, beginning.ljust(128 << 20)), star_frame(0)])
    assert refused.result.reason.startswith("vast") and "limit of 500000000 pixels" in refused.result.reason
    assert name_of(next_one.result, "status") == "STACKED"
    assert programs.SANITIZED or programs.DEVICE != "cpu" or peak_memory(daemon) < before + (90 << 20)


@pytest.mark.parametrize("command, said", [
    ("nightjar submit {vast} --server {server}", "limit of 500000000 pixels"),
    ("nightjar submit {wide} --server {server}", "limit of 100000 a side"),
    ("nightjar reduce {vast} --out {out} --device cpu", "limit of 500000000 pixels"),
    ("nightjar inspect {vast}", "limit of 500000000 pixels"),
    ("nightjar submit {vast} --server {server} --recipe {text}", "limit of 262144 bytes"),
    ("nightjar submit {vast} --server {server} --instrument {text}", "limit of 262144 bytes"),
    ("nightjar submit {vast} --server {server} --set distortion.file={text}", "limit of 16777216 bytes"),
    ("nightjar status --server {server} --token-file {text}", "limit of 16777216 bytes"),
    ("nightjard --check --config {text}", "limit of 262144 bytes"),
    ("nightjard --check --profiles {folder}", "limit of 262144 bytes"),
    ("nightjard --check --tokens {text}", "limit of 16777216 bytes"),
])
def test_a_large_file_past_a_limit_is_refused_unread(daemon, tmp_path, command, said):
    wide = header_bytes(SIMPLE=True, BITPIX=8, NAXIS=2, NAXIS1=100_001, NAXIS2=3000)
    program, *arguments = command.format(
        vast=large_file(tmp_path / "vast.fits", TOO_MANY_PIXELS, 502_000_000), server=daemon.address,
        wide=large_file(tmp_path / "wide.fits", wide), text=large_file(tmp_path / "large.toml"),
        out=tmp_path / "out", folder=tmp_path).split()
    # The shell turns the refusal into a success, and keeps what was said.
    script = f'! "$@" > {tmp_path}/said 2>&1'
    peak = programs.peak_bytes(["sh", "-c", script, "sh", programs.BIN / program, *arguments])
    assert said in (tmp_path / "said").read_text()
    assert programs.SANITIZED or peak < 100 << 20


def test_long_names_cards_and_settings_are_refused_by_their_limits(daemon):
    wire = Wire(daemon)
    frames = {
        "1024 bytes": star_frame(0, id="i" * 1025),
        "4096 bytes": star_frame(0, path="p" * 4097),
        "200 bytes": star_frame(0, detector="d" * 201),
        "4194304 bytes": star_frame(0, cards=["COMMENT"] * 60_000),
    }
    for limit, answer in zip(frames, wire.submit(frames.values())):
        assert answer.error_code != 0 and limit in answer.result.reason
    for settings in (
        {"workspace": "w" * 201},
        {"recipe": b"#\n" * 600_000},
        {"instrument": b"#\n" * 600_000},
    ):
        assert code_of(lambda: wire.submit([star_frame(0)], **settings)) == "INVALID_ARGUMENT"
    assert wire.observations() == []


@pytest.mark.parametrize("method", ["auto", "header"])
@pytest.mark.parametrize("arcseconds", [6_000, 1e9])
def test_one_wild_offset_in_a_header_makes_no_giant_stack(daemon, method, arcseconds):
    def cloudy(number, offset):
        header, _ = star_frame(number, cards=["PIXSCALE= 1", f"RAOFFSET= {offset}", f"DECOFFSE= {offset}"])
        return header, np.random.default_rng(number).poisson(500, 96 * 96).astype("<u2").tobytes()

    wire = Wire(daemon)
    answers = wire.submit((cloudy(n, offset) for n, offset in enumerate((0, 3, arcseconds, 6))),
                          recipe=f'registration.method = "{method}"'.encode())
    assert [name_of(answer.result, "status") for answer in answers] == [
        "STACKED",
        "STACKED",
        "REJECTED",
        "STACKED",
    ]
    finished = wire.finish(answers[0].result.observation_id)[0].stack
    assert finished.frames == 3 and 100 <= max(finished.width, finished.height) < 110


def test_a_lone_frame_of_another_size_neither_ends_nor_splits_the_running_observation(daemon):
    wire = Wire(daemon)
    calm = wire.stack(wire.submit(map(star_frame, (0, 1, 3, 4)), workspace="calm")[0].result.observation_id)
    answers = wire.submit(star_frame(n, size=64 if n == 2 else 96) for n in range(4))
    running, stray = answers[0].result.observation_id, answers[2].result.observation_id
    assert [answer.result.observation_id for answer in answers] == [running, running, stray, running]
    assert stray != running and [answer.stacked_frames for answer in answers] == [1, 2, 1, 3]
    wire.submit([star_frame(5, size=64)])
    daemon.kill()
    daemon.start()
    wire = Wire(daemon)
    assert wire.submit([star_frame(4)])[0].result.observation_id == running
    assert same_planes(wire.stack(running), calm)


def test_a_clients_text_becomes_no_path_file_name_or_sql(start_daemon, tmp_path):
    (tmp_path / "secret.fits").write_text("not the client's")
    daemon = start_daemon()
    texts = [f"../../../../../../../..{tmp_path}/out", f"{tmp_path}/secret.fits", "a.fits(copy.fits)[1]",
             "'); DROP TABLE frames; --"]
    for text in texts:
        wire = Wire(daemon)
        cards = [f"{key:8}= '{text[:60].replace(chr(39), '')}'" for key in ("OBJECT", "FILTER")]
        header, pixels = star_frame(0, id=text, path=text, detector=text, cards=cards)
        [answer] = wire.submit([(header, pixels)], workspace=text)
        for _ in ("held in memory", "written"):
            products = wire.finish(answer.result.observation_id, send_reduced_frames=True)[2]
        assert not any("/" in info.file_name or info.file_name.startswith(".") for info, _ in products)
        assert wire.fetch("RAW_FRAME", observation_id=answer.result.observation_id)[1] == pixels
    # Were either opened, the error would be of its contents.
    named = str(tmp_path / "secret.fits")
    for settings in ({"recipe": named.encode()}, {"instrument": named.encode()},
                     {"recipe": f'distortion.file = "{named}"'.encode()}):
        with pytest.raises(Exception, match="INVALID_ARGUMENT") as refusal:
            wire.submit([star_frame(1)], **settings)
        assert "not the client's" not in str(refusal.value)

    daemon.kill()
    daemon.start()
    assert [observation.detector for observation in Wire(daemon).observations()] == texts
    files = [str(path.relative_to(daemon.data_dir)) for path in daemon.data_dir.rglob("*") if path.is_file()]
    own = r"nightjar\.lock|running|index\.sqlite[-a-z]*|spool/\d+/\d+\.frame|stacks/[A-Za-z0-9][\w.+-]*\.fits"
    assert all(re.fullmatch(own, file) for file in files), files
    assert [path.name for path in tmp_path.iterdir()] == ["secret.fits"]


def test_detectors_past_the_first_256_get_no_series(start_daemon):
    daemon = start_daemon("--spool", "temporary", "--device", "cpu")
    header, pixels = star_frame(0, size=32)
    answers = Wire(daemon).submit(({**header, "detector": f"d{n}"}, pixels) for n in range(260))
    assert not any(answer.error_code for answer in answers)
    assert len(set(re.findall(rb'detector="(\w+)"', daemon.get("/metrics")))) == 256


@pytest.mark.skipif(not os.environ.get("NIGHTJAR_LARGE"), reason="NIGHTJAR_LARGE=1 runs it")
def test_a_150_megapixel_camera_passes_with_default_flags(daemon, monkeypatch):
    monkeypatch.setattr(programs, "TIMEOUT", 600)
    width, height, flux, sigma = 14192, 10640, 60_000, 1.5
    stars = np.random.default_rng(1).integers(50, (width - 50, height - 50), (3000, 2))
    stars[0] = width - 60, height - 60
    brightness = np.append(1, 1 + np.random.default_rng(2).pareto(2, len(stars) - 1).clip(0, 9))
    offsets = np.arange(-8, 9)
    star = flux / (2 * np.pi * sigma**2) * np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * sigma**2))

    def frame(number):
        image = np.random.default_rng(number).standard_normal((height, width), np.float32) * 22 + 500
        for (x, y), times in zip(stars + 5 * number, brightness):
            image[y - 8:y + 9, x - 8:x + 9] += times * star
        header, _ = star_frame(number)
        header["raw"].update(width=width, height=height)
        return header, image.round().astype("<u2").tobytes()

    wire = Wire(daemon)
    answers = wire.submit(map(frame, range(3)))
    assert {(name_of(a.result, "status"), name_of(a, "durability")) for a in answers} == {
        ("STACKED", "DURABLE")
    }
    finished, frames, [(_, stack)] = wire.finish(answers[0].result.observation_id)
    print(f"the daemon's memory peaked at {peak_memory(daemon) / 1e9:.1f} GB")
    daemon.kill()
    assert finished.stack.frames == 3 and finished.stack.width == pytest.approx(width + 10, abs=2)
    first, science = frames[0].registration, planes(stack)["SCI"]
    origin = np.round((first.stack_x - (width - 1) / 2, first.stack_y - (height - 1) / 2)).astype(int)
    sums = np.array([science[y - 8:y + 9, x - 8:x + 9].sum() for x, y in stars + origin]) / brightness
    assert np.median(sums) == pytest.approx(flux / 10, rel=0.01)
    assert sums[0] == pytest.approx(flux / 10, rel=0.03)
