"""A user of the released Python client: released_client.py HOST:PORT FOLDER FILE..."""

import sys
from pathlib import Path

import nightjar

address, folder, *files = sys.argv[1:]
print("package", Path(nightjar.__file__).parent)
with nightjar.Client(address) as client:
    for answer in client.submit_all(map(Path, files)):
        print("answer", f"FRAME_STATUS_{answer.status.upper()}")
    observation = answer.observation_id

    with client.watch(observation, stacks=True) as updates:
        update = next(update for update in updates if update.product)
    print("watched", update.observation.frames, "frames")
    print("watched", f"PRODUCT_KIND_{update.product.kind.upper()}")

    finished = client.finish(observation)
    print("finished", finished.observation.stack.frames, "frames")
    finished.stack.save(Path(folder, "finished.fits"))
    client.fetch(observation).save(Path(folder, "fetched.fits"))
