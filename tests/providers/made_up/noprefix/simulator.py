"""A stand-in for NoPrefix."""

from providers.nokey.simulator import NoKeySimulator, error


class NoPrefixSimulator(NoKeySimulator):
    def rate_limit_error(self):
        return error("TOO_FAST", "Too many requests.")

    def answer(self, request, body):
        key = self.keys.get(request.key)
        if key is None:
            return error("BAD_KEY", "The key is not valid.")
        if not key.can_pay(1):
            return error("NO_MONEY", "There is not enough money.")
        if not self.failure_code:
            key.pay(1)
        return super().answer(request, body)


SIMULATOR = NoPrefixSimulator
