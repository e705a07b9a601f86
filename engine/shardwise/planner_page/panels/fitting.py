from shardwise.reports.render.tags import Html


def grid(question):
    yield
    return Html()


cards = grid
