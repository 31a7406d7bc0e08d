# SPDX-License-Identifier: MIT
"""The reading benchmark's target: it fills 256 MB, and then changes bytes all over that."""
import random

random.seed(1)
table = bytearray(b"\1") * (256 << 20)
rounds: dict[str, int] = {}
for i in range(9000):
    at = random.randrange(len(table))
    table[at] ^= i % 256
    rounds[str(at)] = i
print(len(rounds))
