"""One file's rows as trials: its fields are worked out, its answers read, its trials numbered."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from catmodel._data import columns, values
from catmodel._data.columns import LONGEST_LIKELY_MEDIAN_RT, TOLD_CATEGORY, TOLD_CORRECT
from catmodel._data.importing.maps import Answer, Field, ImportMap, Response, Time
from catmodel._data.importing.raw_files import (
    COMPONENT_RESULT,
    FILE_PART,
    FILE_ROW,
    STUDY_RESULT,
    Export,
    result_ids,
)
from catmodel._data.rows import OBSERVATION, VERDICTS, read_kinds
from catmodel._data.values import Cells, respelled
from catmodel._errors import InputError
from catmodel._io.csv_format import TEXT
from catmodel._io.grids import SPACE
from catmodel._words import listing

# Takes a column's name and its cells.
Cleaner = Callable[[str, "pd.Series[str]"], "pd.Series[str]"]
_WILDCARDS = {"*": ".*?", "#": r"\d+", "{}": "(.+?)", "{": "(", "}": ")"}
# What PsychoPy, jsPsych, R and MATLAB write for a time-out, in lower case.
NO_RESPONSE = [*values.MISSING_MARKERS, "undefined", "[]"]
# The parts of an answer that need nothing but working out.
_PLAIN = ("category", "feedback", "scored", columns.KIND)
_LIST_ITEM = re.compile(r"""(?:np\.\w+\()?(?:'([^']*)'|"([^"]*)"|([^\s,()]+))\)?""")

BY_FILE = '{ file_name = "{}" }'
BY_FILE_AND_PART = f'{{ join = [{BY_FILE}, "{FILE_PART}"] }}'
# Helper columns, which `numbered` removes.
_ORDER, _PART, _COUNT, _SECTION = "\0order {}", "\0part", "\0count", "\0section"
# Columns that count trials. Those of jsPsych and OpenSesame come first, as they never start again.
_COUNTERS = (
    "trialindex counttrialsequence trial trialnumber trialnum trialnr trialno trialn trialcount"
).split()
# Columns that name a part of a session, in which the count may start again.
_SECTIONS = re.compile(
    "(trial|exp|current)?(block|phase|stage|cycle|task|round|epoch)s?"
    "(n|nr|no|num|number|count|index|id|code|name|type)?|part|run(nr|num|number)?|.*thisrepn"
)
# In a column that numbers shuffled trials, half of the steps go down.
_MOST_STEPS_DOWN = 0.35


@dataclass(frozen=True, eq=False)
class Evaluator:
    export: Export
    # The stimulus table's row for each row of the file.
    stimuli: Export | None = None

    def __call__(self, field: Field, clean: Cleaner | None = None) -> "pd.Series[str]":
        """An empty cell stays empty through every step."""
        text, label = self._source(field, clean), field.label
        if field.missing:
            text = text.mask(self.export.is_among(label, text, field.missing), "")
        if field.pattern:
            text = self._part(text, field.pattern, label)
        if field.width:
            text = text.mask(text.str.isdecimal(), text.str.zfill(field.width))
        if field.character:
            text = self._character(text, field.character, label)
        if field.recode is not None:
            text = self._recoded(text, field.recode, field.otherwise, label)
        return text

    def _source(self, field: Field, clean: Cleaner | None) -> "pd.Series[str]":
        if field.column:
            return self._first_filled(field.column, clean)
        if field.join:
            first, *others = parts = [self(part, clean) for part in field.join]
            is_whole = pd.concat(parts, axis=1).ne("").all(axis=1)
            return first.str.cat(pd.concat(others, axis=1), sep="-").where(is_whole, "")
        if field.when:
            tests = [
                self.export.is_among(name, self.export.column(name), wanted)
                for name, wanted in field.when.items()
            ]
            return pd.concat(tests, axis=1).all(axis=1).map({True: "true", False: "false"})
        if field.lookup:
            assert self.stimuli is not None
            return self.stimuli.column(field.lookup)
        value = self._of_file_name(field.file_name) if field.file_name else field.value
        return values.filled(value or "", self.export.cells.text)

    def _first_filled(self, names: Sequence[str], clean: Cleaner | None) -> "pd.Series[str]":
        present = {name: column for name in names if (column := self.export.find(name)) is not None}
        if not present:
            raise self.export.lacks(names[0])
        text, *others = (
            clean(name, column) if clean else column for name, column in present.items()
        )
        for name, other in zip(list(present)[1:], others, strict=True):
            self.export.refuse(
                (text != "") & (other != "") & (text != other),
                name,
                other,
                f"{{value}} disagrees with another of {listing(present)}. List only columns that "
                "stand in for each other.",
            )
            text = text.mask(text == "", other)
        return text

    def _of_file_name(self, pattern: str) -> str:
        path, regex = self.export.path, _regex(pattern)
        match = regex.fullmatch(path.stem) or regex.fullmatch(path.name)
        if not match:
            raise InputError(
                f"{path}: The name does not fit {pattern!r}. Rename the file, or change file_name "
                "in the map."
            )
        return match[1]

    def _part(self, text: "pd.Series[str]", pattern: str, label: str) -> "pd.Series[str]":
        regex = _regex(pattern)
        parts = {cell: match[1] for cell in text.unique() if (match := regex.fullmatch(cell))}
        unfit = ~text.isin([*parts, ""])
        self.export.refuse(unfit, label, text, f"{{value}} does not fit the pattern {pattern!r}.")
        return text.map(parts | {"": ""})

    def _character(self, codes: "pd.Series[str]", place: int, label: str) -> "pd.Series[str]":
        lengths, are_digits = codes.str.len(), codes.str.isdecimal()
        longest = lengths[are_digits].max()
        self.export.refuse(
            are_digits & (lengths < longest),
            label,
            codes,
            f"The code {{value}} is shorter than others. If a spreadsheet dropped its leading "
            f"zeros, add width = {longest} beside character.",
        )
        too_short = (lengths > 0) & (lengths < place)
        self.export.refuse(too_short, label, codes, f"{{value}} has no character {place}.")
        return codes.str.slice(place - 1, place)

    def _recoded(
        self, text: "pd.Series[str]", recoding: Mapping[str, str], otherwise: str | None, label: str
    ) -> "pd.Series[str]":
        text, known = respelled(text, recoding), {"": "", **recoding}
        if otherwise is None:
            is_unlisted = ~text.isin(list(known))
            first, *others = list(text[is_unlisted].unique()) or [""]
            aside = ", the space bar," if first == SPACE else ""
            self.export.refuse(
                is_unlisted,
                label,
                text,
                f"{{value}}{aside} is not in the map's recode, "
                f"which has {listing(repr(key) if key == SPACE else key for key in recoding)}. Add "
                "it there or, if it means that there is no value, under missing."
                + (f" The same goes for {listing(map(repr, others), most=40)}." if others else ""),
            )
        else:
            self.export.is_among(label, text, recoding)
        return values.rewritten(text, lambda cell: known.get(cell, otherwise or ""))


def _regex(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{\}|[*#{}])", pattern)
    return re.compile(
        "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces), re.DOTALL
    )


def trial_cells(
    spec: ImportMap, evaluate: Evaluator, link: Mapping[str, "pd.Series[str]"]
) -> Iterator[Cells]:
    """Yield a part for each question. `link` stands in for a table of stimuli's attributes."""
    export, fields = evaluate.export, _shared_fields(spec)
    shared = {name: evaluate(field) for name, field in fields.items()} | dict(link)
    # Simulated data must stay marked, whatever the map leaves out.
    if "simulated" not in shared and (marks := export.find("simulated")) is not None:
        shared["simulated"] = marks
    shared |= _order_columns(spec, evaluate)
    for question, answer in spec.answers.items():
        named = {} if question is None else {"question": question}
        rows = pd.DataFrame({**shared, **_answer_columns(answer, evaluate), **named}, copy=False)
        labels = {
            name: field.label
            for name, field in [*fields.items(), *answer]
            if isinstance(field, Field)
        }
        # Joined parts keep the first's names, which would mislead for another question.
        is_shared = len(spec.answers) == 1
        labels = {name: column for name, column in labels.items() if is_shared or name in fields}
        yield replace(export.cells, text=rows, own_names=labels)


def _shared_fields(spec: ImportMap) -> dict[str, Field]:
    named = {
        name: field
        for name, field in spec.columns
        if isinstance(field, Field) and name not in Answer.model_fields
    }
    attributes = {
        columns.ATTRIBUTE_PREFIX + name: field
        for name, field in spec.all_attributes.items()
        if not field.lookup
    }
    return {**named, **attributes, **spec.extra}


def _answer_columns(answer: Answer, evaluate: Evaluator) -> dict[str, "pd.Series[str]"]:
    plain = {name: getattr(answer, name) for name in _PLAIN}
    given = {name: evaluate(field) for name, field in plain.items() if field}
    if answer.feedback:
        evaluate.export.refuse(
            (given["feedback"] == "") & (given.get("category", "?") != ""),
            answer.feedback.label,
            given["feedback"],
            'It is empty, which leaves feedback unknown. Use recode = { "" = false, ... } or when.',
        )
    if answer.rt:
        given["rt"] = _seconds(answer.rt, evaluate)
    if answer.response:
        known = answer.response.recode or [*(answer.options or []), *set(given.get("category", []))]
        clean = partial(_one_response, evaluate.export, answer.response, known)
        given["response"] = evaluate(answer.response, clean)
        evaluate.export.refuse(
            given["response"] == SPACE,
            answer.response.label,
            given["response"],
            "{value} is the space bar, which is no option. Give each key its option, as in recode "
            '= { f = "A", " " = "B" }. If it means no response, add missing = " ".',
        )
    if answer.correct:
        given |= _with_correctness(answer, evaluate, given)
    if answer.told_category or answer.told_correct:
        given |= _told(answer, evaluate, given)
    return given


def _told(
    answer: Answer, evaluate: Evaluator, given: dict[str, "pd.Series[str]"]
) -> dict[str, "pd.Series[str]"]:
    """Give what the person was told, with `feedback` true only where that was anything."""
    export = evaluate.export
    empty = export.blank()
    category, response = (values.names(given.get(name, empty)) for name in ("category", "response"))
    # Files often fill in a verdict on test trials too, so the map's feedback has the last word.
    is_shown = empty == ""
    if answer.feedback:
        name = answer.feedback.label
        is_shown = values.booleans(export.cells.with_column(name, given["feedback"]), name, False)
    label = said = verdict = empty
    if answer.told_category:
        known = {*(answer.options or []), *category.unique()}
        label = values.respelled(values.names(evaluate(answer.told_category)), known)
        is_blank = values.spelt_as(label, NO_RESPONSE) & ~label.isin(known)
        label = label.where(is_shown & ~is_blank, "")
    is_told = label != ""
    if answer.told_correct:
        said = evaluate(answer.told_correct)
        # After a time-out, neither "Too slow" nor "Wrong" says anything about the category.
        verdict = _verdicts(
            export, answer.told_correct, said.where(is_shown & (response != ""), "")
        )
        is_told |= verdict != ""
        if answer.feedback and not answer.told_category:
            export.refuse(
                is_shown & (response != "") & ~is_told,
                answer.told_correct.label,
                said,
                "There is no verdict, though the map's feedback is true here. If nothing was "
                "shown, leave feedback out of the map. If the true option was, add told_category = "
                '{ value = "" }.',
            )
    # Where the map allows for it, empty cells mean that the true label was shown.
    if answer.feedback and answer.told_category:
        is_told |= is_shown & (said == "")
    is_told |= is_shown & (read_kinds(given.get("trial_kind", empty)) == OBSERVATION)
    # A label says all that a verdict does. Where they disagree both stay, and the table refuses.
    verdict = verdict.mask((label != "") & ((verdict == "true") == (response == label)), "")
    label = label.mask((label == category) & (verdict == ""), "")
    told = {"feedback": is_told.map({True: "true", False: "false"})}
    if answer.told_category:
        told[TOLD_CATEGORY] = label
    if answer.told_correct:
        told[TOLD_CORRECT] = verdict
    return told


def _verdicts(export: Export, field: Field, text: "pd.Series[str]") -> "pd.Series[str]":
    """Give "true", "false" or "" for words such as "Correct!", "wrong" and 1."""
    meanings = dict.fromkeys(["", *NO_RESPONSE], "") | VERDICTS
    verdicts = text.str.lower().str.rstrip("!. ").map(meanings)
    export.refuse(
        verdicts.isna(),
        field.label,
        text,
        "{value} is neither true nor false. Recode it as true, as false or, if it says neither, as "
        '"".',
    )
    return verdicts.astype(TEXT)


def _one_response(
    export: Export, field: Response, known: Collection[str], name: str, text: "pd.Series[str]"
) -> "pd.Series[str]":
    """A time-out's marker becomes empty, unless it is a `known` option. A list gives one item."""
    items = {cell: [cell] if cell in known else _items(cell) for cell in text.unique()}
    if not field.take:
        export.refuse(
            text.isin([cell for cell, listed in items.items() if len(listed) > 1]),
            name,
            text,
            '{value} holds several responses. Say which counts, with take = "first" or "last".',
        )
    at = -1 if field.take == "last" else 0
    return values.rewritten(text, lambda cell: items[cell][at] if items[cell] else "")


def _items(cell: str) -> list[str]:
    is_list = cell.startswith("[") and cell.endswith("]")
    items = map("".join, _LIST_ITEM.findall(cell[1:-1])) if is_list else [cell]
    return [item for item in items if item.lower() not in NO_RESPONSE]


def _seconds(field: Time, evaluate: Evaluator) -> "pd.Series[str]":
    export, label = evaluate.export, field.label
    text = evaluate(field, partial(_one_response, export, field, ()))
    times = export.numbers(label, text, "List it under missing.")
    if field.unit is None and times.count() and times.median() > LONGEST_LIKELY_MEDIAN_RT:
        problem = '{value} is long for seconds. Give rt its unit: "ms" or "s".'
        export.refuse(times > LONGEST_LIKELY_MEDIAN_RT, label, text, problem)
    times /= 1000 if field.unit == "ms" else 1
    return times.map(repr).astype(TEXT).where(times.notna(), "")


def _with_correctness(
    answer: Answer, evaluate: Evaluator, cells: dict[str, "pd.Series[str]"]
) -> dict[str, "pd.Series[str]"]:
    """Check category and response against the file's own marks, or work out the absent one."""
    assert answer.correct is not None
    export, label = evaluate.export, answer.correct.label
    marks = evaluate(answer.correct)
    verdicts = _verdicts(export, answer.correct, marks)
    marks, is_right = marks.where(verdicts != "", ""), verdicts == "true"
    if answer.category and answer.response:
        category = values.names(cells["category"])
        response = values.respelled(cells["response"], set(category))
        is_marked = (marks != "") & (category != "") & (response != "")
        export.refuse(
            is_marked & (is_right != (response == category)),
            label,
            marks,
            "The file says {value}, but the map's category and response say the opposite. Check "
            "their recodes, and whether the keys were counterbalanced.",
        )
        export.refuse(
            is_right & (category != "") & (response == ""),
            label,
            marks,
            "The file marks this trial correct, but the map finds no response. Check its columns.",
        )
        return {}
    assert answer.options is not None
    given, absent = ("category", "response") if answer.category else ("response", "category")
    known = values.respelled(cells[given], answer.options)
    opposite = known.map(dict(zip(answer.options, answer.options[::-1], strict=True)))
    is_known = (marks != "") & opposite.notna()
    if absent == "response" and "rt" in cells:
        # A time-out is marked wrong, and only its time, empty or 0, tells it from an error.
        is_known &= is_right | ~cells["rt"].isin(["", "0.0"])
    return {absent: known.where(is_right, opposite).where(is_known, "")}


def bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _order_columns(spec: ImportMap, evaluate: Evaluator) -> dict[str, "pd.Series[str]"]:
    """Give the helper columns that `numbered` needs."""
    export, helpers = evaluate.export, {}
    if (parts := export.find(FILE_PART)) is not None:
        helpers[_PART] = parts
    for at, field in enumerate(spec.columns.order or []):
        label, text = field.label, evaluate(field)
        export.refuse(
            text == "", label, text, "It is empty, so the trial has no place in the order."
        )
        export.numbers(label, text, "Recode it as numbers.")
        helpers[_ORDER.format(at)] = text
    if not (spec.columns.trial or spec.columns.order):
        helpers[_ORDER.format(0)] = pd.Series(export.cells.row, dtype=TEXT)
        helpers[_COUNT], helpers[_SECTION] = trial_count(export.cells.text)
    return helpers


def trial_count(rows: pd.DataFrame) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """Give the file's count of trials, and each row's phase and block. Either may be empty."""
    names, empty = [*map(bare, rows.columns)], values.filled("", rows)
    counters = (rows.iloc[:, names.index(name)] for name in _COUNTERS if name in names)
    section = empty
    for at, name in enumerate(names):
        if _SECTIONS.fullmatch(name):
            section = section + "\t" + rows.iloc[:, at]
    return next((counter for counter in counters if counter.ne("").any()), empty), section


def starts_again(
    count: "pd.Series[str]", run: Sequence["pd.Series[str]"], section: Sequence["pd.Series[str]"]
) -> "pd.Series[bool]":
    """Mark the rows where the count goes back, though no new phase or block has begun."""
    numbers = values.read_numbers(count).dropna()
    steps = numbers.groupby([*run, *section]).diff().reindex(count.index)
    is_back = steps < 0
    is_a_count = is_back.sum() <= _MOST_STEPS_DOWN * (steps.abs() > 0).sum()
    return is_back & is_a_count


def numbered(spec: ImportMap, cells: Cells) -> Cells:
    """Count each run's trials from 1 on each day, where the map names no column that does."""
    text = cells.text
    run = [values.names(text[name]) for name in columns.RUN if name in text]
    run += [values.names(text[columns.DAY])] if spec.columns.day else []
    keys = [_ORDER.format(at) for at in range(len(spec.columns.order or [None]))]
    if spec.columns.trial:
        trial = text["trial"]
    else:
        ranks = text[keys].apply(values.read_numbers).groupby(keys).ngroup()
        trial = ranks.groupby(run).rank(method="dense").astype(int).astype(TEXT)
    # An empty ID has its own message, later.
    if text["participant"].ne("").all():
        _refuse_merged_people(spec, cells, run, trial)
    text = text.drop(columns=[*keys, _PART, _COUNT, _SECTION, "trial"], errors="ignore")
    return replace(cells, text=pd.concat([text, trial.rename("trial")], axis=1))


def _refuse_merged_people(
    spec: ImportMap, cells: Cells, run: list["pd.Series[str]"], trial: "pd.Series[str]"
) -> None:
    """An ID is often only a counterbalancing number.

    So one that spans several files, results or starts of the trial count is refused, unless the
    map says how those follow each other.
    """
    text, order = cells.text, spec.columns.order
    row, file = pd.Series(text.index), pd.Series(cells.source)
    part = text.get(_PART, pd.Series("", text.index))
    result = row.groupby([file, part]).transform("first")

    def refuse(faulty: "pd.Series[bool]", other_row: "pd.Series[int]", fact: str) -> None:
        if faulty.any():
            at = int(faulty.argmax())
            other = int(other_row[at])
            who, where = repr(text["participant"][at]), _place(cells, other)
            remedies = _remedies(cells, at, other, has_trial=bool(spec.columns.trial))
            problem = f"{fact.format(who=who, trial=trial[at], other=where)} {remedies}"
            raise cells.error(row == at, "trial" if spec.columns.trial else "participant", problem)

    first = row.groupby(run).transform("first")
    elsewhere = "{who} also has trials in {other}."
    if not (spec.columns.trial or order):
        refuse(result != result.groupby(run).transform("first"), first, elsewhere)
        names = [_SECTION, "phase", "block", "question", "feedback", columns.KIND]
        is_back = starts_again(text[_COUNT], run, [text[name] for name in names if name in text])
        fact = (
            "The trials of {who} are counted again from here. If a new phase or block begins, "
            "give that in the map."
        )
        refuse(is_back, first, fact)
        return
    question = [*run, text["question"]] if "question" in text else run
    twin = row.groupby([*question, trial]).transform("first")
    # Neighbouring rows are more likely two questions of one trial, which has its own message.
    is_twin = (row != twin) & (trial != "") & ((row - twin > 1) | (result != twin.map(result)))
    refuse(
        is_twin, twin, "Trial {trial} of participant {who} is duplicated: it is also in {other}."
    )
    if not order:
        return
    study = file.map({name: _study_result(name) for name in file.unique()})
    if order[0].column == [COMPONENT_RESULT]:
        refuse(study != study.groupby(run).transform("first"), first, elsewhere)
    # One person's results follow each other. A clock that starts at 0 in each would shuffle them.
    in_order = trial.astype(int).sort_values(kind="stable").index
    before = row[in_order].groupby(question).shift().reindex(row.index).fillna(row).astype(int)
    is_back = trial.astype(int) > trial.astype(int).groupby([*question, result]).transform("min")
    is_back &= (result != before.map(result)) & ((part != "") | (study != ""))
    refuse(is_back, before, f"{elsewhere} The map's order would shuffle them together.")


def _study_result(file: str) -> str:
    return result_ids(Path(file)).get(STUDY_RESULT, "")


def _place(cells: Cells, at: int) -> str:
    part = cells.text[_PART].iloc[at] if _PART in cells.text else ""
    return f"{cells.place(at)} (result {part})" if part else cells.place(at)


def _remedies(cells: Cells, at: int, other: int, *, has_trial: bool) -> str:
    """The remedy that keeps people apart comes first."""
    file, other_file = cells.source[at], cells.source[other]
    study, has_parts = _study_result(file), _PART in cells.text
    apart, order = "", f'"{FILE_ROW}"'
    if study and study == _study_result(other_file):
        order = f'"{COMPONENT_RESULT}", {order}'
    elif study:
        apart = f'"{STUDY_RESULT}"'
        order = f'{apart}, "{COMPONENT_RESULT}", {order}'
    elif file != other_file:
        apart = BY_FILE_AND_PART if has_parts else BY_FILE
        order = f'{{ file_name = "*{{#}}" }}, {order}'
    elif has_parts and cells.text[_PART].iloc[at] != cells.text[_PART].iloc[other]:
        apart = f'"{FILE_PART}"' if len(set(cells.source)) == 1 else BY_FILE_AND_PART
    people = f"write participant = {apart}" if apart else "give participant a column that differs"
    return (
        f"If these are different people, {people}. If one is a copy or a false start, leave it "
        "out. If it is one person, give problem for a fresh start or day for a later visit; or, to "
        f"join them as one run, {'remove trial and ' if has_trial else ''}write order = [{order}]."
    )
