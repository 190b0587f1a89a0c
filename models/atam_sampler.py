"""Collapsed Gibbs sampling for ATAM. Importing this module loads numba.

With counts that leave out the item being drawn, a token's weights are

    background  (1 - λ) (nB[w] + β) / (nB[y] + Wβ)
    topic z     λ (n0 + γ) / (n0 + n1 + 2γ) · (nd[z] + α) / (n0 + Zα) · (nT[w,z] + β) / (nT[z] + Wβ)
    ailment     λ (n1 + γ) / (n0 + n1 + 2γ) · (nA[w,a] + prior[w,a]) / (nA[y,a] + prior[y,a])

where y is the word's aspect, and n0 and n1 count the post's topic and ailment tokens. A token's
route is its topic's number, AILMENT or BACKGROUND.
"""

from typing import Any

import numpy as np
from numba import njit

from socioscope.models.arrays import Bools, Floats, Ints

AILMENT, BACKGROUND = -1, -2

_index: Any = np.uint64
_compiled: Any = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@_compiled  # type: ignore[untyped-decorator]
def sweep(
    tokens: Ints,
    offsets: Ints,
    aspects: Ints,
    allowed: Bools,
    routes: Ints,
    ailments: Ints,
    uniforms: Floats,
    counts: tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats],
    constants: tuple[float, float, float],
) -> None:
    """Draw every token's route and every post's ailment once, in place.

    The counts include their priors. `uniforms` has one number for each token, then one for each post.
    """
    background, background_sum, topic, topic_sum, ailment, ailment_sum, posts = counts
    foreground, gamma, alpha = constants
    topics, slots = len(topic_sum), len(posts)
    in_post = np.empty(topics, np.float64)
    inverse = 1 / topic_sum
    weights = np.empty(topics, np.float64)
    odds = np.empty(slots, np.float64)
    earlier = np.empty(3, np.float64)
    for post in range(len(ailments)):
        # Unsigned indices spare the test for negative ones.
        first, last, a = _index(offsets[post]), _index(offsets[post + 1]), _index(ailments[post])
        for z in range(topics):
            in_post[z] = alpha
        n0 = n1 = 0
        for i in range(first, last):
            if routes[i] >= 0:
                in_post[routes[i]] += 1
                n0 += 1
            elif routes[i] == AILMENT:
                n1 += 1

        for i in range(first, last):
            w, route = _index(tokens[i]), routes[i]
            y = _index(aspects[w])
            if route >= 0:
                topic[w, route] -= 1
                topic_sum[route] -= 1
                inverse[route] = 1 / topic_sum[route]
                in_post[route] -= 1
                n0 -= 1
            elif route == AILMENT:
                ailment[w, a] -= 1
                ailment_sum[y, a] -= 1
                n1 -= 1
            else:
                background[w] -= 1
                background_sum[y] -= 1

            mass = 0.0
            for z in range(topics):
                weights[z] = in_post[z] * topic[w, z] * inverse[z]
                mass += weights[z]
            per_topic = foreground * (n0 + gamma) / (n0 + topics * alpha)
            as_ailment = foreground * (n1 + gamma) * ailment[w, a] / ailment_sum[y, a]
            as_background = (1 - foreground) * (n0 + n1 + 2 * gamma) * background[w] / background_sum[y]
            u = uniforms[i] * (as_ailment + as_background + per_topic * mass)

            if u < as_ailment:
                routes[i] = AILMENT
                ailment[w, a] += 1
                ailment_sum[y, a] += 1
                n1 += 1
            elif u < as_ailment + as_background:
                routes[i] = BACKGROUND
                background[w] += 1
                background_sum[y] += 1
            else:
                u = (u - as_ailment - as_background) / per_topic
                route = 0
                while route < topics - 1 and u >= weights[route]:
                    u -= weights[route]
                    route += 1
                routes[i] = route
                topic[w, route] += 1
                topic_sum[route] += 1
                inverse[route] = 1 / topic_sum[route]
                in_post[route] += 1
                n0 += 1

        choices = 0
        for b in range(slots):
            choices += allowed[post, b]
        if choices == 1:
            continue
        posts[a] -= 1
        for i in range(first, last):
            if routes[i] == AILMENT:
                ailment[tokens[i], a] -= 1
                ailment_sum[aspects[tokens[i]], a] -= 1
        for b in range(slots):
            odds[b] = posts[b] * allowed[post, b]
        earlier[0] = earlier[1] = earlier[2] = 0
        mass = 1.0
        for i in range(first, last):
            if routes[i] == AILMENT:
                w, y, repeats = _index(tokens[i]), _index(aspects[tokens[i]]), 0
                for j in range(first, i):
                    repeats += (tokens[j] == w) & (routes[j] == AILMENT)
                scale, mass = 1 / mass, 0.0  # rescaled at each word, or a long post would underflow
                for b in range(slots):
                    odds[b] *= scale * (ailment[w, b] + repeats) / (ailment_sum[y, b] + earlier[y])
                    mass += odds[b]
                earlier[y] += 1
        mass = 0.0
        for b in range(slots):
            mass += odds[b]
        u = uniforms[len(tokens) + post] * mass
        for b in range(slots):
            if odds[b] > 0:
                a = _index(b)
                u -= odds[b]
                if u < 0:
                    break
        ailments[post] = a
        posts[a] += 1
        for i in range(first, last):
            if routes[i] == AILMENT:
                ailment[tokens[i], a] += 1
                ailment_sum[aspects[tokens[i]], a] += 1
