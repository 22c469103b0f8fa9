"""The cube method (Deville and Tille 2004), as a walk through the units in a given order.

The unsettled units form a basis of the constraints, and `inverse` is that basis' inverse. Each
new unit gives one direction that keeps every constraint; the walk takes it forwards or backwards
to a face of the cube, with the odds that leave each expectation unchanged, and a unit settles.
That costs O(q^2) for q constraints. A row of `inverse` that no unit owns is a constraint which
the basis does not span yet, so repeated, dummy and rank-deficient columns need no special case.

The walk goes in legs. Each leg starts from the identity and enters the unsettled units again,
which renews the factorisation, opens the size constraint of a new stratum, or, once no units are
left, lands by dropping the last balancing column. A stratum's size is never dropped.

`pi` is delivered exactly whatever the rounding errors: they can only bend a direction.
"""

import numpy as np
from numba import njit

from polars_annot.core.arrays import Flags, Floats, Ints, Keys

_LEG = 2048
_INDEPENDENT = 1e-9  # relative size of a component that the basis does not span
_NEGLIGIBLE = 1e-11  # a smaller step is rounding error
_UNSTABLE = 1e-6  # a smaller pivot ends the leg
_SETTLED = 1e-14


@njit(cache=True, nogil=True, error_model="numpy")
def cube(pi: Floats, columns: Floats, stratum: Ints, keys: Keys) -> Flags:
    """Draw a balanced sample.

    Args:
        pi: Probabilities strictly between 0 and 1, in the order of the walk.
        columns: One row a balancing column, the most important first. It is overwritten.
        stratum: Codes 0, 1, 2... that never fall.
        keys: Each unit's random bits.
    """
    n, q = len(pi), len(columns)
    _standardise(columns, pi)
    sizes, ends, size = np.zeros(stratum[-1] + 1), np.zeros(stratum[-1] + 1, np.int64), 0.0
    for unit in range(n):
        size += pi[unit]
        if unit == n - 1 or stratum[unit + 1] != stratum[unit]:
            sizes[stratum[unit]], ends[stratum[unit]], size = size, unit + 1, 0.0
    state = pi.copy()
    # A finished stratum holds a size constraint only while it has two unsettled units.
    queue = np.empty(2 * q + 2 + _LEG, np.int64)
    slots = np.empty_like(queue)
    waiting = start = leg = 0
    while start < n or waiting:
        current = stratum[start] if start < n else -1
        waiting = _settle_lone_units(queue, waiting, state, stratum, current, sizes, keys, leg)
        fresh = min(ends[current] - start, _LEG) if current >= 0 else 0
        count = waiting + fresh
        for place in range(fresh):
            queue[np.uintp(waiting + place)] = start + place
        if current < 0:
            q = max(q - 1, 0)
        width = q
        for place in range(min(count, waiting + 1)):
            width += place == 0 or stratum[queue[place]] != stratum[queue[place - 1]]
            slots[place] = width - 1
        slots[waiting:count] = width - 1
        entered, unsettled = _walk(
            queue[:count], slots, waiting, columns[:q], width, state, keys, leg
        )
        start += entered - waiting
        waiting = unsettled
        leg += 1
    return state > 0.5


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _standardise(columns: Floats, pi: Floats) -> None:
    """Divide by `pi`, centre and scale. With the size fixed, the constraints stay the same."""
    size = pi.sum()
    for place in range(len(columns)):
        column, mean, spread = columns[place], 0.0, 0.0
        for unit in range(len(pi)):
            mean += column[unit]
        mean /= size
        for unit in range(len(pi)):
            spread += abs(column[unit] - mean * pi[unit])
        spread /= size
        scale = 1 / spread if spread > 1e-13 * abs(mean) else 0.0
        for unit in range(len(pi)):
            column[unit] = (column[unit] / pi[unit] - mean) * scale


@njit(cache=True, nogil=True)
def _uniform(key: np.uint64, leg: int) -> float:
    """SplitMix64 of the unit's key and the leg."""
    bits = key + np.uint64(leg + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@njit(cache=True, nogil=True)
def _settle_lone_units(
    queue: Ints,
    waiting: int,
    state: Floats,
    stratum: Ints,
    current: int,
    sizes: Floats,
    keys: Keys,
    leg: int,
) -> int:
    """Settle each unit that is the last of a finished stratum, and close up the queue."""
    kept, previous = 0, -1
    for place in range(waiting):
        unit = queue[place]
        own = stratum[unit]
        followed = place + 1 < waiting and stratum[queue[place + 1]] == own
        if own in (current, previous) or followed:
            queue[kept] = unit
            kept += 1
        elif sizes[own] > 0.5 and abs(sizes[own] - np.rint(sizes[own])) < 1e-6:
            state[unit] = np.rint(state[unit])  # only drift kept it from 0 or 1
        else:
            state[unit] = _uniform(keys[unit], leg) < state[unit]
        previous = own
    return kept


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
def _walk(
    queue: Ints,
    slots: Ints,
    waiting: int,
    columns: Floats,
    width: int,
    state: Floats,
    keys: Keys,
    leg: int,
) -> tuple[int, int]:
    """Enter the queue's units in turn; return how many entered and how many are unsettled.

    The unsettled ones are left at the front of the queue, in order.
    """
    q = len(columns)
    inverse = np.eye(width)
    owner = np.full(width, -1)
    level = np.full(width, 0.5)  # a row without an owner stops nothing
    step, entry = np.empty(width), np.empty(width)
    spanned = entered = 0
    while entered < len(queue):
        # Unsigned indices spare Numba its test for negative ones.
        unit, slot = np.uintp(queue[entered]), np.uintp(slots[entered])
        entered += 1
        for constraint in range(q):
            entry[constraint] = columns[constraint, unit]
        pivot, own, random = -1, state[unit], _uniform(keys[unit], leg)
        # The unit falls to 0 if nothing stops it on the way, nor within `reach` of the other way.
        reach = own / random - own
        farthest = 0.0
        for row in range(width):
            value = inverse[row, slot]
            for constraint in range(q):
                value += inverse[row, constraint] * entry[constraint]
            step[row] = value
            after, other = level[row] + own * value, level[row] - reach * value
            farthest = max(farthest, abs(after - 0.5), abs(other - 0.5))

        if spanned < width:
            pivot = _unspanned(inverse, owner, step, columns, unit, slot)
            spanned += pivot >= 0
        if pivot < 0 and reach <= 1 - own and farthest <= 0.5:
            for row in range(width):
                level[row] += own * step[row]
            state[unit] = 0.0
            continue
        if pivot < 0:
            # The unit rises by t while the basis falls by t * step, or the other way round.
            up, down, stops_up, stops_down = 1 - own, own, -1, -1
            for row in range(width):
                size = abs(step[row])
                if size > _NEGLIGIBLE and owner[row] >= 0:
                    room = level[row] if step[row] > 0 else 1 - level[row]
                    if room < up * size * (1 - 1e-12):
                        up, stops_up = room / size, row
                    if 1 - room < down * size * (1 - 1e-12):
                        down, stops_down = (1 - room) / size, row
            rises = random * (up + down) < down
            move, pivot = (up, stops_up) if rises else (-down, stops_down)
            for row in range(width):
                level[row] = min(max(level[row] - move * step[row], 0.0), 1.0)
            if pivot < 0:
                state[unit] = rises
                continue
            state[owner[pivot]] = (step[pivot] > 0) != rises
            own += move

        owner[pivot], level[pivot] = unit, own
        scale = 1 / step[pivot]
        for constraint in range(width):
            entry[constraint] = inverse[pivot, constraint] * scale
        for row in range(width):
            for constraint in range(width):
                inverse[row, constraint] -= entry[constraint] * step[row]
        for constraint in range(width):
            inverse[pivot, constraint] = entry[constraint]
        if abs(step[pivot]) < _UNSTABLE and entered > waiting:
            break

    unsettled = 0
    for row in range(width):
        held = owner[row]
        if held < 0:
            continue
        state[held] = level[row]
        if _SETTLED < level[row] < 1 - _SETTLED:
            place = unsettled
            while place and queue[place - 1] > held:
                queue[place] = queue[place - 1]
                place -= 1
            queue[place] = held
            unsettled += 1
    return entered, unsettled


@njit(cache=True, nogil=True, error_model="numpy")
def _unspanned(
    inverse: Floats, owner: Ints, step: Floats, columns: Floats, unit: np.uintp, slot: np.uintp
) -> int:
    """The free row in which the unit stands out most from the basis' span, or -1."""
    best, largest = -1, 0.0
    for row in range(len(owner)):
        if owner[row] < 0 and abs(step[row]) > largest * (1 + 1e-9):
            scale = abs(inverse[row, slot])
            for constraint in range(len(columns)):
                scale += abs(inverse[row, constraint]) * (1 + abs(columns[constraint, unit]))
            if abs(step[row]) > _INDEPENDENT * max(scale, 1.0):
                best, largest = row, abs(step[row])
    return best
