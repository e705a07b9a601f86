"""Which layers see only a window. Each function is a family's rule, and is asked about one layer."""

from shardwise.catalog.huggingface.keys import Keys


def every_layer(keys: Keys, layer: int) -> bool:
    return True


def all_but_each_nth(keys: Keys, layer: int) -> bool:
    """The period is a number, or letters for local and global layers."""
    letters = keys.text("sliding_window_pattern")
    if letters.isalpha():
        return letters[layer % len(letters)] == "l"
    return (layer + 1) % keys.size("sliding_window_pattern", 1) != 0


def as_stated(keys: Keys, layer: int) -> bool:
    return all_but_each_nth(keys, layer) if keys.states("sliding_window_pattern") else True


def late_layers(keys: Keys, layer: int) -> bool:
    return layer >= keys.count("max_window_layers")


def early_even_layers(keys: Keys, layer: int) -> bool:
    return layer % 2 == 0 and layer < keys.count("max_window_layers")


def rotary_layers(keys: Keys, layer: int) -> bool:
    marks = keys.find("no_rope_layers")[1]
    if isinstance(marks, list) and layer < len(marks):
        return marks[layer] not in (0, "0")
    return (layer + 1) % keys.size("no_rope_layer_interval", 4) != 0


def layers_without_rotary(keys: Keys, layer: int) -> bool:
    return not rotary_layers(keys, layer)
