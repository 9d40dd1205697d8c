"""The researcher's page: its secret link, what it shows, and what can be done from it."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from filelock import Timeout
from jinja2 import Environment, PackageLoader, StrictUndefined

from catmodel._errors import InputError
from catmodel._experiment.browser.enrolment import issue_link
from catmodel._experiment.browser.study import OnlineStudy
from catmodel._experiment.sessions.attendance import Attendance, PrivateFile, private_folder
from catmodel._experiment.sessions.listing import (
    AT_WORK,
    LEFT,
    REJECTED,
    ListedSession,
    account_of,
    in_words,
)
from catmodel._experiment.sessions.record import sha256
from catmodel._io.documents import Document
from catmodel._io.files import remedy
from catmodel._words import in_name_order

_Row = dict[Any, Any]
_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
)


class Order(Document):
    action: Literal["free", "reject", "link", "close", "open"]
    participant: str = ""


class _Links(PrivateFile):
    sha256: list[str]


class ResearcherPage:
    """Only hashes are stored, so each start makes a new secret, and the earlier ones still work."""

    def __init__(self, study: OnlineStudy) -> None:
        self._study, self._data = study, study.folder.path
        self._sessions: dict[Path, ListedSession] = {}
        self.secret = secrets.token_hex(16)
        path = private_folder(self._data) / "researcher.json"
        earlier = _Links.read(path).sha256 if path.exists() else []
        self._hashes = [sha256(self.secret.encode()), *earlier]
        with suppress(OSError):  # on a full disk, the link lasts until the server stops
            _Links(sha256=self._hashes).write(path)

    def is_opened_by(self, secret: str) -> bool:
        return sha256(secret.encode(errors="replace")) in self._hashes

    def carry_out(self, order: Order) -> dict[str, str]:
        """Say what happened, and give any link as what follows the study's address."""
        try:
            if order.action == "link":
                link = issue_link(self._data, order.participant)
                return {"said": f"Send this link to {order.participant} alone.", "link": link}
            return {"said": self._change(order)}
        except InputError as error:
            return {"said": str(error)}
        except Timeout:
            return {"said": "Those files are in use by a lab session. End it, and try again."}
        except OSError as error:
            return {"said": f"{self._data} cannot be written: {error.strerror}. {remedy(error)}."}

    def _change(self, order: Order) -> str:
        name = order.participant
        if order.action == "free":
            return f"{name} no longer holds slot {self._study.free(name)}."
        if order.action == "reject":
            return f"{name} is rejected, and no longer holds slot {self._study.reject(name)}."
        self._study.set_closed(order.action == "close")
        if order.action == "close":
            return "The study is closed. Those who have begun can finish."
        return "The study is open again."

    def html(self, nonce: str) -> str:
        attendance = self._study.attendance()
        listed = account_of({self._data: attendance}, self._sessions)
        sessions = self._rows(in_name_order(listed.table, ["participant", "day"]))
        latest_days = listed.table.groupby("participant")["day"].max()
        for row in sessions:
            is_latest = row["day"] == latest_days[row["participant"]]
            if is_latest and row["status"] != REJECTED:
                can_be_freed = row["status"] == AT_WORK and row["day"] == 1
                row["actions"] = ["link", "free", "reject"] if can_be_freed else ["link", "reject"]
        return _TEMPLATES.get_template("researcher.html").render(
            nonce=nonce,
            name=self._study.folder.design.path.stem,
            attendance=attendance,
            listed=listed,
            at_work=[row for row in sessions if row["status"] == AT_WORK],
            waiting=[row | {"actions": ["free"]} for row in self._rows(listed.waiting)],
            turned_away=self._turned_away(listed.turned_away, attendance),
            left=[row for row in sessions if row["status"] == LEFT],
            others=[row for row in sessions if row["status"] not in (AT_WORK, LEFT)],
        )

    def _rows(self, frame: pd.DataFrame) -> list[_Row]:
        with self._study.enrolment.lock:
            pairs = self._study.enrolment.platform_ids.participants.items()
            on_platforms = {ours: theirs for (_, theirs), ours in pairs}
        return [
            row | {"platform_id": on_platforms.get(row["participant"], ""), "actions": []}
            for row in in_words(frame).to_dict("records")
        ]

    def _turned_away(self, frame: pd.DataFrame, attendance: Attendance) -> list[_Row]:
        rows = self._rows(frame)
        for row, person in zip(rows, attendance.turned_away, strict=True):
            row["platform_id"] = person.platform_id or row["platform_id"]
            if person.participant and person.reason == "taken":
                row["actions"] = ["link"]
        return rows
