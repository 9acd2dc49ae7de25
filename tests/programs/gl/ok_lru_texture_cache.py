"""Not a leak. A texture cache gains one entry per step until it holds 48, then evicts one per step.

For the first quarter of the run it cannot be told from a leak. No single report.
"""

import time
from collections import OrderedDict

from scene import set_up

CAPACITY = 48


def main(steps):
    ctx, triangle, _, screen = set_up()
    cache = OrderedDict()
    for step in range(steps):
        for tile in (max(step - 5, 0), step):
            if tile not in cache:
                cache[tile] = ctx.texture((256, 256), 4, bytes([tile % 256]) * (256 * 256 * 4))
            cache.move_to_end(tile)
            cache[tile].use()
            triangle.render()
        while len(cache) > CAPACITY:
            cache.popitem(last=False)[1].release()
        screen.read()
        time.sleep(0.003)


main(192)
