"""A slow network between Chromium and the server, on which the test decides when each answer arrives."""


class Held:
    """Holds back the requests for one address, until `release`."""

    def __init__(self, page, path, method="POST"):
        self.page, self.routes, self.holding = page, [], True

        def hold(route):
            if self.holding and route.request.method == method:
                self.routes.append(route)
            else:
                route.fallback()

        page.route(lambda url: url.partition("?")[0].endswith(path), hold)

    def next(self):
        """The oldest request that is held, once there is one. It has not reached the server."""
        for _ in range(750):
            if self.routes:
                return self.routes.pop(0)
            self.page.wait_for_timeout(20)
        raise AssertionError("No such request was made.")

    def served(self):
        """Lets the oldest request reach the server. The function that comes back delivers the answer to the page."""
        route = self.next()
        answer = route.fetch()
        return lambda: route.fulfill(response=answer)

    def release(self):
        self.holding = False
        while self.routes:
            self.routes.pop(0).continue_()


def await_polls(page, count=2):
    """A page sends a poll only after it has dealt with the last, so all but the last of these have had their effect."""
    for _ in range(count):
        with page.expect_response(lambda answer: "/live/" in answer.url):
            pass
