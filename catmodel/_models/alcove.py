"""ALCOVE (Kruschke, 1992), with city-block distance and exponential similarity."""

from typing import ClassVar

import numpy as np

from catmodel._models.compiling import kernel
from catmodel._models.forward import BIAS, LAPSE, ForwardModel, Pass, Rows, softmax_into
from catmodel._models.gcm.distance import gap
from catmodel._models.interface import ATTENTION, Scalar, Settings, is_per_question
from catmodel._trials.runs import NONE, Flags, Floats, Run


class Alcove(ForwardModel):
    name = "alcove"
    description = "an exemplar network that learns its attention by error (Kruschke, 1992)"
    parameters = (
        Scalar("scale", 2, (0.01, 100), (0.7, 1.5, 3, 6, 15, 40), True),
        Scalar("decision", 3, (0.001, 50), (0.4, 1, 2.5, 8), True),
        Scalar("attention_rate", 0.05, (1e-4, 1), (0.001, 0.03, 0.2, 0.9), True, smallest=0),
        Scalar("learning_rate", 0.1, (1e-4, 1), (0.004, 0.02, 0.08, 0.3), True, smallest=0),
        LAPSE,
        BIAS,
    )
    settings: ClassVar = {**ATTENTION, "form": ("softmax", "background-noise")}

    def bind(self, run: Run, rows: Rows, settings: Settings) -> Pass:
        nodes = np.ascontiguousarray(run.stimuli)
        form = is_per_question(settings), settings["form"] == "background-noise"
        return lambda values: _alcove_pass(rows, nodes, run.nominal, values, *form)


@kernel
def _alcove_pass(
    rows: Rows, nodes: Floats, nominal: Flags, values: Floats, per_question: bool, noisy: bool
) -> tuple[Floats, Floats]:
    scale, decision, attention_rate, learning_rate = values[0], values[1], values[2], values[3]
    n_rows, (n_nodes, n_attributes) = len(rows.question), nodes.shape
    attention = np.full((rows.question.max() + 1, n_attributes), 1 / n_attributes)
    shift = np.zeros(attention.shape)
    links = np.zeros(((rows.first_concept + rows.n_options).max(), n_nodes))
    strengths, weights = np.zeros((n_rows, rows.n_options.max())), np.empty((n_rows, n_attributes))
    gaps, activity = np.empty(nodes.shape), np.empty(n_nodes)
    outputs, errors = np.empty(strengths.shape[1]), np.empty(strengths.shape[1])
    for row in range(n_rows):
        x, n, first = rows.stimulus[row], rows.n_options[row], rows.first_concept[row]
        own = rows.question[row] if per_question else 0
        total = attention[own].sum()
        for a in range(n_attributes):
            weights[row, a] = attention[own, a] / total if total > 0 else 1 / n_attributes
        if per_question or row == 0 or rows.ends_trial[row - 1]:
            for node in range(n_nodes):
                distance = 0.0
                for a in range(n_attributes):
                    gaps[node, a] = gap(nodes[node, a], nodes[x, a], nominal[a])
                    distance += attention[own, a] * gaps[node, a]
                activity[node] = np.exp(-scale * distance)
        for option in range(n):
            output = 0.0
            for node in range(n_nodes):
                output += links[first + option, node] * activity[node]
            outputs[option] = 0.0 if noisy and output < 0 else output
            strengths[row, option] = outputs[option] + decision
        if not noisy:
            softmax_into(outputs[:n], decision, strengths[row])
        if rows.taught[row] != NONE:
            for option in range(n):  # the humble teacher never corrects an overshoot
                if option == rows.taught[row]:
                    errors[option] = max(1 - outputs[option], 0.0)
                else:
                    errors[option] = min((0.0 if noisy else -1.0) - outputs[option], 0.0)
            for node in range(n_nodes):
                blame = 0.0
                for option in range(n):
                    blame += errors[option] * links[first + option, node]
                    links[first + option, node] += learning_rate * errors[option] * activity[node]
                blame *= attention_rate * scale * activity[node]
                for a in range(n_attributes):
                    shift[own, a] -= blame * gaps[node, a]
        if rows.ends_trial[row]:
            for vector in range(len(attention) if per_question else 1):
                _attend(attention, shift, vector, noisy)
    return strengths, weights


@kernel
def _attend(attention: Floats, shift: Floats, vector: int, sums_to_one: bool) -> None:
    mean, total = shift[vector].mean() if sums_to_one else 0.0, 0.0
    for a in range(attention.shape[1]):
        attention[vector, a] = max(attention[vector, a] + shift[vector, a] - mean, 0.0)
        total += attention[vector, a]
        shift[vector, a] = 0.0
    if sums_to_one:
        for a in range(attention.shape[1]):
            attention[vector, a] /= total
