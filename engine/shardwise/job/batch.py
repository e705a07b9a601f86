"""A batch that is given in tokens, as a count of whole sequences that chips can share."""

from math import ceil, floor, gcd, log

from shardwise.notation import count

LEEWAY = 0.07  # enough to reach a power of two from a round decimal figure, as from 4M to 4Mi
_IMPLAUSIBLE_TOKENS = 2e9


def odd_part(number: int) -> int:
    return number // (number & -number)


def _smooth_numbers(most: int) -> list[int]:
    """Those with no prime factor over 7."""
    numbers = [1]
    for prime in (2, 3, 5, 7):
        for number in numbers:
            if number * prime <= most:
                numbers.append(number * prime)
    return numbers


def workable_batch(batch_tokens: float, seq_len: int, chips: int = 1) -> int:
    """The count near `batch_tokens` that divides best among the chips. An exact, smooth count is kept."""
    wanted = batch_tokens / seq_len
    smooth = _smooth_numbers(2 * ceil(wanted))
    if wanted in smooth:
        return int(wanted)

    def distance(sequences: int) -> float:
        return abs(log(sequences / wanted))

    near = range(ceil(wanted * (1 - LEEWAY)), floor(wanted * (1 + LEEWAY)) + 1)
    return min(
        [sequences for sequences in smooth if sequences in near] or [min(smooth, key=distance)],
        key=lambda sequences: (-gcd(sequences, chips), odd_part(sequences), distance(sequences)),
    )


def batch_note(batch_tokens: float, sequences: int, seq_len: int) -> str | None:
    """Says what became of the batch, unless it is as asked."""
    if sequences * seq_len == batch_tokens:
        return None
    whole = "1 whole sequence" if sequences == 1 else f"{sequences:,} whole sequences"
    tokens = count(sequences * seq_len)
    return f"A batch of {count(batch_tokens)} tokens is taken as {whole}, or {tokens} tokens."


def sequences_note(sequences: int, seq_len: int, chips: int) -> str | None:
    """For a batch that was given in sequences, and may not be what was meant."""
    tokens = sequences * seq_len
    if tokens > _IMPLAUSIBLE_TOKENS:
        return f"global_batch counts sequences, so a step has {count(tokens)} tokens; see batch_tokens."
    better = workable_batch(tokens, seq_len, chips)
    if gcd(better, chips) >= 4 * gcd(sequences, chips):
        return (
            f"A batch of {sequences:,} sequences divides badly among the chips; {better:,} would do better."
        )
    return None
