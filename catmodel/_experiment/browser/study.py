"""A running study: letting people in, and keeping each to their own session.

Its methods may be called from many threads. Each returns only once what it stored is on the disk.
"""

import ipaddress
import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from pathlib import Path

from filelock import Timeout, lock_descriptor, unlock_descriptor

from catmodel._errors import InputError
from catmodel._experiment.browser.enrolment import (
    ID_PARAMETERS,
    OWN,
    PILOT,
    Arrival,
    Enrollee,
    Enrolment,
    arrival_in,
    hash_of,
    make_private_folder,
    pilot_folder,
    pilot_secret,
    store_hash,
    stored_hash,
)
from catmodel._experiment.browser.materials import Materials
from catmodel._experiment.browser.messages import Greeting, Opening, RefusedError, Upload
from catmodel._experiment.browser.visit import Layouts, Visit, n_stored
from catmodel._experiment.designs.drawings import Json
from catmodel._experiment.designs.spec import Design, DesignSpec
from catmodel._experiment.sessions.attendance import (
    REASONS,
    Attendance,
    TurnedAway,
    Waiting,
    move_to_rejected,
    read_attendance,
)
from catmodel._experiment.sessions.folder import DataFolder, SessionRequest, write_participants
from catmodel._experiment.sessions.record import BROWSER_COLUMNS, id_key, read_record, table_name
from catmodel._io.files import remedy

_ONE_SUBSCRIBER_IN_IPV6 = 64
_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_WARNINGS = 60
_MOST_TURNED_AWAY = 200


class Allowance:
    """Each address may do so much at once, and more at a steady rate. No address is kept."""

    def __init__(self, at_once: float, per_second: float) -> None:
        self._at_once, self._per_second = at_once, per_second
        self._salt, self._lock = secrets.token_bytes(16), threading.Lock()
        # What was left, and when.
        self._left: dict[bytes, tuple[float, float]] = {}

    def spend(self, address: str) -> None:
        key = blake2b(_network_of(address).encode(), key=self._salt, digest_size=8).digest()
        with self._lock:
            left = self._left_now(key)
            if left < 1:
                raise RefusedError("busy")
            self._left[key] = left - 1, time.monotonic()

    def forget_the_idle(self) -> None:
        with self._lock:
            for key in [key for key in self._left if self._left_now(key) >= self._at_once]:
                del self._left[key]

    def _left_now(self, key: bytes) -> float:
        left, then = self._left.get(key, (self._at_once, 0))
        return min(left + (time.monotonic() - then) * self._per_second, self._at_once)


def _network_of(address: str) -> str:
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return ""
    return str(parsed.ipv4_mapped or int(parsed) >> _ONE_SUBSCRIBER_IN_IPV6)


def _most_trials(spec: DesignSpec) -> list[int]:
    days = range(1, spec.n_days + 1)
    return [sum(phase.most_trials(spec) for phase in spec.counted_on(day)) for day in days]


class OnlineStudy:
    def __init__(
        self,
        design: Design,
        data: Path,
        *,
        seed: int,
        cap: int | None,
        materials: Materials | None = None,
    ) -> None:
        """A cap of 0 closes it."""
        self._data, self._online, self._seed, self._given_cap = data, design.online, seed, cap
        self.folder = DataFolder(design, data, player_columns=BROWSER_COLUMNS)
        self.materials = materials or Materials(design, self.folder.entries["design_files"])
        self.enrolment = Enrolment(data, 60 * design.online.abandoned_after_minutes)
        people = design.online.people_per_address
        self._new_sessions = Allowance(people, people / 3600)
        self.messages = Allowance(10 * people, 2 * people)
        self.files = Allowance(200 * people, 10 * people)
        self._is_table_outdated = self.folder.has_forms
        # By their text, when each was last given.
        self._warnings: dict[str, float] = {}
        self._layouts = Layouts()
        self._saving = threading.Lock()
        self._saved = read_attendance(data) or Attendance()
        self._is_closed, self._turned_away = self._saved.is_closed, self._saved.turned_away
        self._most_trials = {name: _most_trials(it) for name, it in design.conditions.items()}
        for person in self.enrolment.people.values():
            person.is_freed = person.participant in self._saved.freed
        self._keep_attendance()

    @property
    def cap(self) -> int | None:
        return 0 if self._is_closed else self._given_cap

    def greet(self, greeting: Greeting, tokens: Sequence[str]) -> Json:
        """Tell whether this browser would be let in, and by which token. It takes no slot."""
        with self._pausing(), self._at_the_door(greeting) as arrival:
            hashes = {token: hash_of(token) for token in tokens}
            with self.enrolment.lock:
                if (person := self._known_or_welcome(arrival)) is None:
                    return {"is_finished": False, "token": tokens[0]}
            token = next((it for it in tokens if self._is_token(person, hashes[it])), tokens[0])
            with self._visiting(person, hashes[token], arrival):
                visit = person.visit
                is_over = visit is not None and visit.is_complete and not self._is_next_due(visit)
                return {"is_finished": is_over, "token": token}

    def open(self, opening: Opening, token: str, address: str) -> Json:
        with self._pausing(), self._at_the_door(opening) as arrival:
            token_hash = hash_of(token)
            with self.enrolment.lock:
                if (person := self._known_or_welcome(arrival)) is None:
                    self._new_sessions.spend(address)
                    person = self.enrolment.admit(arrival, token_hash, self.cap)
            with self._visiting(person, token_hash, arrival) as stack:
                if person.visit is None:
                    request = SessionRequest(person.participant, slot=person.slot, seed=self._seed)
                    person.visit = Visit(self.folder.new(request), self._layouts)
                elif self._is_next_due(person.visit):
                    earlier = person.visit.store.record
                    request = SessionRequest(person.participant, earlier.day + 1)
                    person.visit = Visit(self.folder.new(request, earlier), self._layouts)
                visit = person.visit
                if visit.awaits_next_day and not self._is_owed_ending(person, opening, token_hash):
                    self._note_door(arrival, "too_early")
                    early = self.materials.too_early(visit, arrival.name)
                    return early | self.materials.of_sitting(visit)
                self._hand_over(person, token_hash)
                visit.open(opening, partial(self._enrol, person, arrival, stack))
                self._note_door(arrival, None)
                return self._reply(visit, arrival, 0) | self.materials.of_sitting(visit)

    def receive(self, upload: Upload, token: str) -> Json:
        arrival, token_hash = arrival_in(upload.link), hash_of(token)
        if (person := self.enrolment.find(arrival)) is None:
            raise RefusedError("unknown")
        is_news = person.is_freed or not person.day
        door = self._at_the_door(upload) if is_news else nullcontext()
        with self._pausing(), door, self._visiting(person, token_hash) as stack:
            if (visit := person.visit) is None:
                raise RefusedError("unknown")
            visit.receive(upload, partial(self._enrol, person, arrival, stack))
            if not visit.has_declined:
                return self._reply(visit, arrival, upload.wanted)
            self._put_away(person)
            return self.materials.after_declining(visit, arrival.name)

    def attendance(self) -> Attendance:
        people = self.enrolment.everyone()
        at_work = [each for each in people if each.visit and not self.enrolment.has_left(each)]
        return Attendance(
            is_closed=self._is_closed,
            cap=self._given_cap,
            abandoned_after_seconds=60 * self._online.abandoned_after_minutes,
            most_trials=self._most_trials,
            last_seen={each.participant: each.last_seen for each in at_work if each.day},
            freed=[each.participant for each in people if each.is_freed],
            waiting=[
                Waiting(participant=each.participant, slot=each.slot, last_seen=each.last_seen)
                for each in at_work
                if not each.day
            ],
            turned_away=self._turned_away,
        )

    def set_closed(self, is_closed: bool) -> None:
        self._is_closed = is_closed
        self._save_attendance()

    def free(self, participant: str) -> int:
        """Offer someone's slot to others at once, and return it. They can still come back."""
        person = self._enrolled(participant)
        with person.lock:
            if person.has_finished:
                raise InputError(f"{participant} has finished a day, and so keeps their slot.")
            person.is_freed = True
            self._put_away(person)
        self._save_attendance()
        return person.slot

    def reject(self, participant: str) -> int:
        """Take someone out of the data and the study, and return the slot that comes free."""
        person = self._enrolled(participant)
        with person.lock, ExitStack() as stack, self.enrolment.lock:
            if not person.day:
                raise InputError(f"{participant} has not begun, so there is nothing to reject.")
            self._lock_files(person, stack)
            move_to_rejected(self._data, person.participant)
            self.enrolment.refresh()
        if self.folder.has_forms:
            write_participants(self._data)
        self._keep_attendance()
        return person.slot

    def tidy(self) -> None:
        """Free the memory of those who have gone, and bring the participants' table up to date."""
        for allowance in (self._new_sessions, self.messages, self.files):
            allowance.forget_the_idle()
        people = self.enrolment.everyone()
        for person in people:
            with person.lock:
                if self.enrolment.has_left(person) or (person.visit and person.visit.is_complete):
                    self._put_away(person)
        self._keep_attendance(with_times=True)
        if self._is_table_outdated and any(person.day for person in people):
            self._is_table_outdated = False
            try:
                write_participants(self._data)
            except OSError as error:
                self._is_table_outdated = True
                self._warn(f"The participants' table was not updated: {error.strerror}.")

    def _enrolled(self, participant: str) -> Enrollee:
        with self.enrolment.lock:
            self.enrolment.refresh()
            if person := self.enrolment.people.get(id_key(participant)):
                return person
        raise InputError(f"{participant} is not in the study.")

    @contextmanager
    def _at_the_door(self, message: Greeting) -> Iterator[Arrival]:
        """Give who has come, and keep the attendance, which lists them if they are refused."""
        arrival = Arrival("", "")
        try:
            arrival = arrival_in(message.link)
            yield arrival
            if message.obstacle:
                self._note_door(arrival, message.obstacle)
        except RefusedError as refusal:
            if (reason := self._reason(arrival, str(refusal))) in REASONS:
                self._note_door(arrival, reason)
            raise
        finally:
            self._keep_attendance()

    def _reason(self, arrival: Arrival, refusal: str) -> str:
        """The researcher is told more than the participant."""
        if refusal == "bad_link" and arrival.platform not in ("", *self._online.admitted):
            return "not_admitted"
        if refusal == "closed" and self.enrolment.is_rejected(arrival):
            return "rejected"
        return "full" if refusal == "closed" and self.cap else refusal

    def _note_door(self, arrival: Arrival, reason: str | None) -> None:
        """Only a person's latest try is listed, and without a reason they got in."""
        with self.enrolment.lock:
            person, arrival = self.enrolment.find(arrival), arrival.as_recruited()
            is_ours = arrival.platform == OWN
            name = person.participant if person and person.day else ""
            entry = TurnedAway(
                participant=name or (arrival.name if is_ours else ""),
                platform=arrival.platform,
                platform_id="" if is_ours else arrival.name,
                reason=reason or "",
                last_seen=time.time(),
            )
            others = [each for each in self._turned_away if not each.is_of_same_person(entry)]
            self._turned_away = [entry, *others][:_MOST_TURNED_AWAY] if reason else others

    def _keep_attendance(self, *, with_times: bool = False) -> None:
        with suppress(OSError):  # nobody is held up for it, and the next change tries again
            self._save_attendance(with_times=with_times)

    def _save_attendance(self, *, with_times: bool = False) -> None:
        """The times of those at work change with every trial, and alone are seldom saved."""
        with self._saving:
            now, passed_over = self.attendance(), set() if with_times else {"last_seen"}
            if now.model_dump(exclude=passed_over) != self._saved.model_dump(exclude=passed_over):
                now.save(self._data)
                self._saved = now

    def _known_or_welcome(self, arrival: Arrival) -> Enrollee | None:
        self.enrolment.refresh()
        if person := self.enrolment.find(arrival):
            return person
        if arrival.platform not in self._online.admitted:
            self._warn(
                f"A link with ?{ID_PARAMETERS[arrival.platform]}= was turned away. To let such "
                f'links in, list "{arrival.platform}" in arrivals under [online].'
            )
            raise RefusedError("bad_link")
        self.enrolment.check_room(arrival, self.cap)
        return None

    @contextmanager
    def _visiting(
        self, person: Enrollee, token_hash: str, arrival: Arrival | None = None
    ) -> Iterator[ExitStack]:
        """Have the person's latest visit in memory, if there is one, for this thread alone.

        A browser without their token can only arrive: before they have consented, or with their
        Prolific ID where that takes nothing that was begun.
        """
        with person.lock, ExitStack() as stack:
            if self.enrolment.people.get(person.key) is not person:
                raise RefusedError("unknown")
            is_stranger = not self._is_token(person, token_hash)
            may_arrive = arrival and (not person.day or arrival.proves_to_be(person.participant))
            if is_stranger and not may_arrive:
                raise RefusedError("taken" if person.day else "elsewhere")
            if person.day:
                self._lock_files(person, stack)
                if person.visit is None or person.visit.is_outdated:
                    person.visit = None
                    person.visit = self._stored_visit(person)
            visit = person.visit
            if is_stranger and visit and n_stored(visit.store) and not visit.awaits_next_day:
                raise RefusedError("taken")
            person.last_seen, person.is_freed = time.time(), False
            before = visit and visit.store.record
            try:
                yield stack
            except OSError:
                if person.visit and person.visit.is_stored:
                    person.day, person.visit = person.visit.store.record.day, None
                raise
            if person.visit and (record := person.visit.store.record).sittings:
                person.note(record)
                self._is_table_outdated |= self.folder.has_forms and record is not before

    def _is_token(self, person: Enrollee, token_hash: str) -> bool:
        expected = stored_hash(self._data, person.participant) if person.day else person.token_hash
        return secrets.compare_digest(token_hash.encode(), expected.encode())

    def _hand_over(self, person: Enrollee, token_hash: str) -> None:
        """A browser that is let in shuts out any other."""
        if not person.day:
            person.token_hash = token_hash
        elif not self._is_token(person, token_hash):
            store_hash(self._data, person.participant, token_hash)

    def _is_owed_ending(self, person: Enrollee, opening: Opening, token_hash: str) -> bool:
        """Between days, a link may be the next day's, which must not be given this one's code."""
        began_with = self.enrolment.platform_ids.studies.get((person.participant, str(person.day)))
        is_same_study = bool(began_with) and began_with == arrival_in(opening.link).study_id
        return self._is_token(person, token_hash) and (opening.awaits_ending or is_same_study)

    def _stored_visit(self, person: Enrollee) -> Visit:
        if not (self._data / person.sidecar).exists():
            raise RefusedError("unknown")
        table = self._data / table_name(person.participant, person.day)
        record = read_record(table)
        if record is None or record.autopilot:
            raise InputError(f"{table} is not a person's session. Move it out of the folder.")
        return Visit(self.folder.stored(table, record), self._layouts)

    def _lock_files(self, person: Enrollee, stack: ExitStack) -> None:
        """Lock them as a lab session does, but only for a request, so that few files are open."""
        path = self.folder.lock_path(person.participant)
        # A FileLock would take as long as all the rest of storing a trial.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        stack.callback(os.close, descriptor)
        if not lock_descriptor(descriptor, blocking=False):
            raise Timeout(str(path))
        stack.callback(unlock_descriptor, descriptor)

    def _enrol(self, person: Enrollee, arrival: Arrival, stack: ExitStack) -> None:
        """This comes before the session's files, so that a crash leaves none without a token."""
        assert person.visit is not None
        if not person.day:
            try:
                with self.enrolment.lock:
                    self.enrolment.give_place(person, self.cap)
            except RefusedError:
                self._put_away(person)
                raise
            self._lock_files(person, stack)
            store_hash(self._data, person.participant, person.token_hash)
        self.enrolment.platform_ids.add(person.participant, person.visit.store.record.day, arrival)

    def _put_away(self, person: Enrollee) -> None:
        person.visit = None
        if not person.day:
            with self.enrolment.lock:
                self.enrolment.forget(person)

    def _is_next_due(self, visit: Visit) -> bool:
        return visit.awaits_next_day and visit.hours_since_end() >= self._online.hours_between_days

    def _reply(self, visit: Visit, arrival: Arrival, wanted: int) -> Json:
        tasks = (task for task in visit.tasks.pending if task.number >= wanted)
        return {
            "stored": n_stored(visit.store),
            "tasks": [self.materials.of_task(visit, task, arrival.name) for task in tasks],
        }

    @contextmanager
    def _pausing(self) -> Iterator[None]:
        """The browser keeps what could not be stored, and tries again."""
        try:
            yield
        except Timeout:  # a lab session has the files
            raise RefusedError("paused") from None
        except OSError as error:
            self._warn(
                f"The study has paused, since {self._data} cannot be written: {error.strerror}. "
                f"{remedy(error)}, and it continues by itself. Nothing is lost."
            )
            raise RefusedError("paused") from error
        except InputError as error:
            self._warn(f"A participant is waiting. {error}")
            raise RefusedError("paused") from error

    def _warn(self, text: str) -> None:
        if time.time() - self._warnings.get(text, 0) > _SECONDS_BETWEEN_WARNINGS:
            self._warnings[text] = time.time()
            _log.warning(f"Warning: {text}")


class Pilots(OnlineStudy):
    """Whoever has the researcher's secret link gets the same study, kept apart from the data."""

    def __init__(self, design: Design, data: Path, *, seed: int, materials: Materials) -> None:
        self.secret = pilot_secret(data)
        make_private_folder(pilot_folder(data))
        design = replace(design, online=design.online.model_copy(update={"arrivals": [OWN]}))
        super().__init__(design, pilot_folder(data), seed=seed, cap=None, materials=materials)

    def are_meant_by(self, link: Mapping[str, str]) -> bool:
        """A wrong secret is refused, or that pilot might be taken for a participant."""
        if PILOT in link and not secrets.compare_digest(link[PILOT].encode(), self.secret.encode()):
            raise RefusedError("bad_link")
        return PILOT in link

    def _known_or_welcome(self, arrival: Arrival) -> Enrollee | None:
        if arrival.platform != OWN:  # the secret was left in a platform's link
            raise RefusedError("bad_link")
        make_private_folder(self._data)  # it may have been deleted, to clear the pilots away
        return super()._known_or_welcome(arrival)
