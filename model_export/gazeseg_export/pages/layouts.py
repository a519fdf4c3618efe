"""Kinds of page. Each belongs to one split, so that scores are from layouts that training never showed."""

from collections.abc import Callable
from functools import partial

from gazeseg_export.datasets.scene import Split
from gazeseg_export.pages.elements import Elements, card, column, inline, row

Layout = Callable[[Elements], str]
Piece = Callable[[], str]


def _page(make: Elements, *content: str) -> str:
    return f"{make.top_bar()}<main>{column(*content)}</main>"


def _any_order(make: Elements, first: str, second: str, share: float = 1) -> str:
    return row(first, second, shares=(share, 1)) if make.chance(0.5) else row(second, first, shares=(1, share))


def article(make: Elements) -> str:
    flow = [make.picture(260), *make.some(make.paragraph, 4, 6), make.heading()]
    make.random.shuffle(flow)
    text = column(make.heading(2.2), *flow)
    aside = card(make.heading(1.1), *make.some(make.link, 0, 5), make.picture(180), make.paragraph(2), make.button())
    return _page(make, _any_order(make, text, aside, 2.5) if make.chance(0.7) else text)


def landing(make: Elements) -> str:
    pitch = (make.heading(2.6), make.paragraph(3), inline(*make.some(make.button, 1, 2)))
    hero = _any_order(make, column(*pitch), make.picture(340)) if make.chance(0.7) else column(*pitch, look="centred")
    hero = make.banner(340) if make.chance(0.4) else hero
    features = make.some(lambda: card(make.icon(), make.heading(1.1), make.paragraph(2)), 2, 4)
    return _page(make, hero, row(*features), make.picture(260))


def shop(make: Elements) -> str:
    across, height, is_wordy = make.between(2, 5), make.between(110, 260), make.chance(0.6)

    def offer() -> str:
        return card(make.picture(height), make.heading(1), make.paragraph(1) if is_wordy else "", make.button())

    return _page(make, make.heading(1.8), *(row(*make.some(offer, across, across)) for _ in range(3)))


def dashboard(make: Elements) -> str:
    def panel() -> str:
        return card(make.heading(1), make.pick([make.chart, make.chart, make.table, make.paragraph])())

    menu = card(*make.some(make.link, 4, 9), make.button())
    panels = column(inline(*make.some(make.button, 0, 4)), *(row(*make.some(panel, 2, 3)) for _ in range(3)))
    return _page(make, row(menu, panels, shares=(1, 5)))


def form(make: Elements) -> str:
    fields = make.some(lambda: make.link() + make.field(), 2, 5)
    entry = card(make.heading(1.7), make.paragraph(2), *fields, inline(*make.some(make.button, 1, 3)))
    return _page(make, _any_order(make, entry, column(make.picture(380), make.paragraph())))


def sparse(make: Elements) -> str:
    """Little but a large picture and a few words, as on an experiment's own screens."""
    pieces = [make.picture(make.between(260, 520)), make.paragraph(), *make.some(make.button, 0, 2)]
    extras: list[Piece] = [make.paragraph, make.heading, partial(make.picture, 260)]
    pieces += make.some(make.pick(extras), 0, 2)
    make.random.shuffle(pieces)
    parted, look = make.between(1, len(pieces)), make.pick(["", "centred"])
    columns = [column(*part, look=look) for part in (pieces[:parted], pieces[parted:]) if part]
    return f"<main>{column(make.heading(1.7), row(*columns))}</main>"


def phone(make: Elements) -> str:
    def post() -> str:
        return card(make.heading(), make.picture(170) if make.chance(0.7) else "", make.paragraph(2), make.button())

    return f"<main>{column(*make.some(post, 3, 4))}</main>"


def advert(make: Elements) -> str:
    pitch = column(make.heading(2.6), make.paragraph(2), make.button(), style="font-size:1.4em")
    body = _any_order(make, pitch, make.picture(420)) if make.chance(0.6) else column(make.picture(340), pitch)
    body = make.banner(560) if make.chance(0.3) else body
    return f"<main>{column(make.icon() if make.chance(0.5) else '', body)}</main>"


def figure(make: Elements) -> str:
    return f"<main>{column(make.heading(1.7), make.chart(in_parts=True), make.paragraph(1))}</main>"


def patchwork(make: Elements) -> str:
    """No plan at all, so that no element is tied to a place."""

    def piece() -> str:
        common: tuple[Piece, ...] = (
            lambda: make.heading(make.random.uniform(1, 2.4)),
            lambda: make.picture(make.between(90, 330)),
            make.paragraph,
            make.button,
        )
        rare: tuple[Piece, ...] = (
            make.paragraph,
            make.chart,
            make.table,
            make.field,
            make.bullets,
            make.bullets,
            make.icon,
        )
        return make.pick(common * 3 + rare)()

    def band() -> str:
        cells = make.some(lambda: make.pick([card, column])(*make.some(piece, 1, 3)), 1, 4)
        return row(*cells, shares=make.random.uniform(1, 2.5, len(cells)).tolist())

    return _page(make, *make.some(band, 3, 4))


def manual(make: Elements) -> str:
    def section() -> str:
        extras: list[Piece] = [make.bullets, make.table, partial(make.picture, 200, "60%")]
        extra = make.pick(extras)
        return column(make.heading(), *make.some(make.paragraph, 1, 2), extra())

    contents = column(make.field(), *make.some(make.link, 6, 12), make.button())
    return _page(make, row(contents, column(*make.some(section, 3, 3)), shares=(1, 4)))


def pricing(make: Elements) -> str:
    plans = make.some(lambda: card(make.picture(90), make.heading(), make.bullets(), make.button()), 2, 4)
    return _page(make, column(make.heading(2), make.paragraph(2), look="centred"), row(*plans), make.paragraph())


def newspaper(make: Elements) -> str:
    def story(height: int) -> str:
        return column(make.heading(), make.picture(height), *make.some(lambda: make.paragraph(3), 1, 2), make.button())

    columns = (column(story(height), story(height)) for height in (130, 280, 130))
    return _page(make, column(make.heading(3), look="centred"), row(*columns, shares=(1, 2, 1)))


def results(make: Elements) -> str:
    def hit() -> str:
        return row(make.picture(110), column(make.heading(1.1), make.paragraph(3)), make.button(), shares=(1, 3, 1))

    return _page(make, inline(make.field("50%"), make.button()), *make.some(hit, 5, 7))


def product(make: Elements) -> str:
    views = column(make.picture(360), row(*make.some(lambda: make.picture(80), 3, 5)))
    offer = column(make.heading(2), make.paragraph(), inline(*make.some(make.button, 2, 2)), make.table())
    return _page(make, row(views, offer), row(*make.some(lambda: card(make.paragraph(3)), 2, 3)))


def report(make: Elements) -> str:
    def finding() -> str:
        return _any_order(make, make.chart(), column(make.heading(), make.paragraph(), make.button()))

    return f"<main>{column(make.heading(2.2), *make.some(finding, 2, 3))}</main>"


LAYOUTS: dict[Split, tuple[Layout, ...]] = {
    "train": (article, landing, shop, dashboard, form, phone, advert, figure, *[sparse, patchwork] * 3),
    "val": (manual, pricing),
    "test": (newspaper, results, product, report),
}
