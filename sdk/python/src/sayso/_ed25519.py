"""Ed25519 signing as RFC 8032 defines it, which the standard library lacks."""

from hashlib import sha512

_PRIME = 2**255 - 19
_ORDER = 2**252 + 27742317777372353535851937790883648493
_D = -121665 * pow(121666, -1, _PRIME) % _PRIME
_BASE_X = 0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A
_BASE_Y = 4 * pow(5, -1, _PRIME) % _PRIME

_Point = tuple[int, int, int, int]


def _add(p: _Point, q: _Point) -> _Point:
    a, b = (p[1] - p[0]) * (q[1] - q[0]), (p[1] + p[0]) * (q[1] + q[0])
    c, d = 2 * _D * p[3] * q[3], 2 * p[2] * q[2]
    e, f, g, h = b - a, d - c, d + c, b + a
    return e * f % _PRIME, g * h % _PRIME, f * g % _PRIME, e * h % _PRIME


def _times_base(scalar: int) -> bytes:
    # Adding a multiple of the order fixes the top bit, so every scalar takes the same steps.
    scalar = scalar % _ORDER + 2 * _ORDER
    base = (_BASE_X, _BASE_Y, 1, _BASE_X * _BASE_Y % _PRIME)
    ladder = [base, _add(base, base)]
    for place in reversed(range(253)):
        bit = scalar >> place & 1
        ladder[1 - bit], ladder[bit] = _add(*ladder), _add(ladder[bit], ladder[bit])
    x, y, z, _ = ladder[0]
    inverse = pow(z, _PRIME - 2, _PRIME)
    return (y * inverse % _PRIME | (x * inverse % _PRIME & 1) << 255).to_bytes(
        32, "little"
    )


def _hash(data: bytes) -> int:
    return int.from_bytes(sha512(data).digest(), "little")


def sign(seed: bytes, message: bytes) -> bytes:
    expanded = sha512(seed).digest()
    secret = int.from_bytes(expanded[:32], "little") & (2**254 - 8) | 2**254
    nonce = _hash(expanded[32:] + message)
    commitment = _times_base(nonce)
    proof = (
        nonce + _hash(commitment + _times_base(secret) + message) * secret
    ) % _ORDER
    return commitment + proof.to_bytes(32, "little")
