"""The time of a step, from its operators up."""
