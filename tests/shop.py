"""Generated pages of a shop, and an extractor for them."""

import random
from functools import cache
from pathlib import Path

from classmark.kinds.extractor.pages.answers import encode
from classmark_training.data.rows import Row
from classmark_training.methods.extraction.training import ExtractorOptions, gather, train

WORDS = ["Oak", "Pine", "Desk", "Chair", "Lamp", "Shelf", "Café", "Folding", "Round", "Tall", "Red"]
LAYOUTS = [
    "<title>Shop</title>\r\n<h1>{code}: {item}</h1><p>Aisle B 12<p>Sold by <b>{maker}</b>",
    "<script>let a = '<h1>ZZ 1'</script><p>Open 9 to 5</p><h2>{code}<br>{item}</h2><i>{maker}</i>",
    "<div>😀 Sale</div><ul><li><b>{code}</b> - {item}<li>Made by {maker}<li>Call 555 0100</ul>",
]


def product(number):
    rng = random.Random(number)
    code = f"{''.join(rng.choices('ABCDEFG', k=3))} {rng.randrange(100, 999)}"
    item, maker = " ".join(rng.sample(WORDS, rng.randint(2, 3))), f"Maker{number} Ltd"
    page = LAYOUTS[number % 3].format(code=code, item=item.replace("é", "&eacute;"), maker=maker)
    if number % 10 == 9:
        page, code, item = f"<title>Shop</title><p>closed for {number} days</p>", None, None
    return {"id": f"p{number}", "html": page, "code": code, "item": item}


PAGES, NEW = [product(n) for n in range(60)], [product(n) for n in range(100, 130)]


@cache
def artifact(variant="intimate"):
    def row(page, known):
        answer = encode({name: [page[name]] * bool(page[name]) for name in ("code", "item")})
        return Row((page["html"],), (answer,) * known, Path("pages"), 1)

    options = ExtractorOptions(fields=("code", "item"), variant=variant)
    pool = [row(page, False) for page in PAGES]
    return train(
        "shop", gather([row(p, True) for p in PAGES[:10]], pool, [], options), pool, options
    )
