"""Forms from schemas as pydantic writes them, on a phone whose browser lacks `JSON.rawJSON`."""

from datetime import date
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal

import pytest
from playwright.async_api import expect
from pydantic import BaseModel, Field

from tests.browser.site import PHONE, button, fits_a_finger, says

BIG = 2**63 + 1
OLDER_BROWSER = """
    delete JSON.rawJSON;
    const parse = JSON.parse;
    JSON.parse = (text, revive) => parse(text, revive && ((key, value) => revive(key, value)));
"""


class Address(BaseModel):
    street: str
    country: str = "DE"


class Card(BaseModel):
    kind: Literal["card"]
    last_four: str = Field(pattern=r"^\d{4}$")


class Transfer(BaseModel):
    kind: Literal["transfer"] = "transfer"
    iban: str = Field(title="IBAN")


class Reason(StrEnum):
    DAMAGED = "damaged"
    LATE = "late"


class Contact(BaseModel):
    person: str
    deputy: "Contact | None" = None


class Line(BaseModel):
    item: int = Field(multiple_of=5)


class Refund(BaseModel):
    amount_eur: float = Field(title="Amount", gt=0, le=500)
    fee: Decimal
    reason: Reason
    method: Annotated[Card | Transfer, Field(discriminator="kind")]
    due: date | None
    note: str | None = Field(default="none given", max_length=10)
    return_to: Address | None = None
    contact: Contact | None = None
    lines: list[Line] = Field(min_length=1)


@pytest.fixture
async def asked(page, site):
    """Opens a form, and gives a function that sends it and returns what the run got."""
    await page.set_viewport_size(PHONE)
    await page.add_init_script(OLDER_BROWSER)

    async def asked(schema, **more):
        ask = {"type": "form_input", "message": "How is it refunded?", "schema": schema, **more}
        run = await site.start({"nodes": {"ask": ask}})
        id = await site.prompt_of(run)
        await site.open(page, f"inbox/{id}")

        async def sent():
            await button(page, "Send").click()
            await expect(page.get_by_role("article").get_by_role("status")).to_have_text(
                "Answered."
            )
            return (await site.api(f"interrupts/{id}"))["responseData"]

        return sent

    return asked


async def test_a_model_is_filled_in_corrected_left_and_sent(page, asked):
    sent = await asked(Refund.model_json_schema())
    address, field = page.url, lambda label: page.get_by_label(label, exact=True)
    await expect(page.locator("textarea")).to_have_count(0)
    await field("Amount").fill("500.01")
    await field("Fee").fill("1.50")
    await field("Note").fill("far too many words")
    await field("Method").select_option("Card")
    await field("Last Four").fill("12345")
    await button(page, "Send").click()
    await says(field("Amount"), "Amount must be at most 500.")
    await says(field("Reason"), "Reason is required.")
    await says(field("Last Four"), "Last Four must match")
    await says(field("Note"), "Note must have at most 10 characters.")
    await expect(page.get_by_text("Lines must have at least 1 item.")).to_be_visible()
    await expect(page.locator(".mistake:visible")).to_have_count(5)
    await expect(field("Amount")).to_be_focused()

    await field("Amount").fill("12.5")
    await expect(field("Amount")).to_have_attribute("aria-invalid", "false")
    await field("Reason").select_option("late")
    await field("Note").fill("")
    await field("Method").select_option("Transfer")
    await field("IBAN").fill("NL02")
    await field("Person").fill("Ann")
    await button(page, "Add to Deputy").click()
    await field("Person").last.fill("Bo")
    for item in ("1", str(BIG * 5), "7"):
        await button(page, "Add to Lines").click()
        await page.keyboard.type(item)
    await button(page, "Remove Lines 1").click()
    await fits_a_finger(page)

    await page.evaluate("sessionStorage.clear()")  # as in a new tab
    await page.goto("about:blank")
    await page.goto(address)
    await button(page, "Send").click()
    await says(field("Item").last, "Item must be a multiple of 5.")  # only the server checks that
    await field("Item").last.fill("10")
    answer = await sent()
    assert answer == {
        "amount_eur": 12.5,
        "fee": "1.50",
        "reason": "late",
        "method": {"kind": "transfer", "iban": "NL02"},
        "due": None,
        "note": None,
        "contact": {"person": "Ann", "deputy": {"person": "Bo"}},
        "lines": [{"item": BIG * 5}, {"item": 10}],
    }
    Refund.model_validate(answer)
    await expect(page.get_by_role("group", name="The answer")).to_contain_text(str(BIG * 5))
    assert await page.evaluate("localStorage.length") == 0


async def test_an_optional_group_counts_once_something_is_in_it(page, asked):
    def group(name):
        tags = {"type": "array", "items": {"enum": ["a", "b"]}}
        fields = {
            f"{name} city": {"type": "string"},
            f"{name} zip": {"type": "string"},
            "tags": tags,
        }
        return {"type": "object", "properties": fields, "required": [f"{name} city", "tags"]}

    properties = {
        "home": group("home"),
        "work": group("work"),
        "size": {"oneOf": [{"const": 1, "title": "Small"}, {"const": 2, "title": "Large"}]},
        "pin": {"type": ["string", "null"], "format": "password"},
        "ways": {"oneOf": [Card.model_json_schema(), Transfer.model_json_schema()]},
    }
    preset = {"ways": {"kind": "transfer", "iban": "DE02"}}
    sent = await asked({"properties": properties}, default_values=preset)
    await page.get_by_label("work zip").fill("1011")
    await page.get_by_label("pin").fill("4711")
    await button(page, "Send").click()
    await expect(page.locator(".mistake:visible")).to_have_text("work city is required.")
    assert "4711" not in await page.evaluate("Object.values(localStorage).join()")

    await page.get_by_label("work city").fill("Delft")
    await page.get_by_label("size").select_option("Large")
    work = {"work city": "Delft", "work zip": "1011", "tags": []}
    assert await sent() == {"work": work, "size": 2, "pin": "4711"} | preset


async def test_a_schema_that_multiplies_itself_is_drawn_in_part(page, asked):
    def level(depth):
        each = {"$ref": f"#/$defs/level{depth + 1}"} if depth < 12 else {"type": "string"}
        return {"type": "object", "properties": dict.fromkeys("abcdefgh", each)}

    definitions = {f"level{depth}": level(depth) for depth in range(13)}
    sent = await asked({"$defs": definitions, "$ref": "#/$defs/level0"})
    assert await page.locator("form input").count() < 1000
    assert await sent() == {}


async def test_big_integers_keep_their_digits_and_text_stays_text(page, site):
    await page.add_init_script(OLDER_BROWSER)
    await site.open(page)
    text = rf'{{"{BIG}":["\\",-{BIG},"\"{BIG}",0.1234567890123456,1e+21,{2**53 - 1}]}}'
    again = "text => import('./json.js').then(({parse, stringify}) => stringify(parse(text)))"
    assert await page.evaluate(again, text) == text
