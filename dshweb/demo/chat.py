"""A stand-in for the services that webhooks go to, for the demo and the tests."""

import base64
import hmac
import secrets
import time

from providers.replies import dig
from providers.simulation import Routes, SimulatedRequest, SimulatedResponse, Simulator


class ChatSimulator(Simulator):
    """Feishu and DingTalk refuse a message inside a 200, as the real ones do."""

    def __init__(self) -> None:
        super().__init__()
        self.token = secrets.token_hex(16)
        self.secret = ""
        self.messages: list[str] = []
        self._dingtalk_times: list[float] = []

    def address(self, format: str) -> str:
        path = f"/dingtalk?access_token={self.token}" if format == "dingtalk" else f"/{format}/{self.token}"
        return self.url + path

    def sign_with(self) -> str:
        """Demand signatures from now on, and return their secret."""
        self.secret = "SEC" + secrets.token_hex(16)
        return self.secret

    def routes(self) -> Routes:
        return {
            ("POST", f"/json/{self.token}"): lambda request: self._accept(request.body["text"], SimulatedResponse(204)),
            ("POST", f"/slack/{self.token}"): self.slack,
            ("POST", f"/feishu/{self.token}"): self.feishu,
            ("POST", "/dingtalk"): self.dingtalk,
        }

    def unknown_path(self) -> SimulatedResponse:
        return SimulatedResponse(404, b"no_service")

    def slack(self, request: SimulatedRequest) -> SimulatedResponse:
        text = request.body.get("text")
        return self._accept(text, SimulatedResponse(200, b"ok")) if text else SimulatedResponse(400, b"no_text")

    def feishu(self, request: SimulatedRequest) -> SimulatedResponse:
        body, stamp = request.body, request.body.get("timestamp", "0")
        signed = body.get("sign") == _signature(f"{stamp}\n{self.secret}", "") and abs(int(stamp) - time.time()) < 3600
        if self.secret and not signed:
            return SimulatedResponse(200, {"code": 19021, "msg": "sign match fail or timestamp is not within one hour"})
        if body.get("msg_type") != "text" or not (text := dig(body, "content", "text")):
            return SimulatedResponse(400, {"code": 9499, "msg": "Bad Request"})
        return self._accept(text, SimulatedResponse(200, {"code": 0, "msg": "success", "data": {}}))

    def dingtalk(self, request: SimulatedRequest) -> SimulatedResponse:
        query, stamp = request.query, request.query.get("timestamp", "0")
        if query.get("access_token") != self.token:
            return SimulatedResponse(200, {"errcode": 300005, "errmsg": "token is not exist"})
        fresh = abs(int(stamp) / 1000 - time.time()) < 3600
        if self.secret and not (fresh and query.get("sign") == _signature(self.secret, f"{stamp}\n{self.secret}")):
            return SimulatedResponse(200, {"errcode": 310000, "errmsg": "sign not match"})
        if request.body.get("msgtype") != "text" or not (text := dig(request.body, "text", "content")):
            return SimulatedResponse(200, {"errcode": 40035, "errmsg": "missing parameter"})
        self._dingtalk_times.append(time.time())
        if sum(moment > time.time() - 60 for moment in self._dingtalk_times) > 20:
            return SimulatedResponse(200, {"errcode": 130101, "errmsg": "send too fast, exceed 20 times per minute"})
        return self._accept(text, SimulatedResponse(200, {"errcode": 0, "errmsg": "ok"}))

    def _accept(self, text: str, response: SimulatedResponse) -> SimulatedResponse:
        self.messages.append(text)
        return response


def _signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()
