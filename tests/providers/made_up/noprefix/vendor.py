"""A made-up vendor like NoKey, but with a price and with keys. Its keys have no prefix, and are refused in a 200."""

from decimal import Decimal

from providers.nokey.vendor import NoKey

from providers.contract import Meter, Money, Operation

_LIST_PRICES = {Operation.SEARCH: Money(Decimal("0.036"), "CNY"), Operation.FETCH: Money(Decimal("0.01"), "CNY")}


class NoPrefix(NoKey):
    id = "noprefix"
    name = "NoPrefix"
    default_base = "https://api.noprefix.example"
    key_variables = ("NOPREFIX_API_KEY",)
    meter = Meter(list_prices=_LIST_PRICES)


VENDOR = NoPrefix()
