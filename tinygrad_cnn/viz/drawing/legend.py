"""The words around a trace's picture: notes on how to read it, and what the diagnosis found."""

from __future__ import annotations

from tinygrad_cnn.viz.drawing.folding import Card, Folding
from tinygrad_cnn.viz.style import GREY, YELLOW, cell, paragraph, space, table
from tinygrad_cnn.viz.telling.diagnosis import Finding

MAX_FINDINGS = 6


def notes(folding: Folding, columns: int, lead: str = "") -> list[str]:
    """Rows, `columns` letters wide, that say what this picture shows and what it leaves out."""
    words = " ".join(filter(None, [lead, folding.story.about_loss(), *folding.notes]))
    return paragraph(words, columns, GREY, 9)


def alarms(findings: list[Finding], columns: int) -> list[str]:
    """Rows for the findings, if there are any."""
    messages = [f"⚠ {finding.message}" for finding in findings[:MAX_FINDINGS]]
    if len(findings) > MAX_FINDINGS:
        messages.append(f"diagnose() lists {len(findings) - MAX_FINDINGS} more.")
    lines = [row for message in messages for row in paragraph(message, columns)]
    box = [cell(table(*lines, bgcolor=YELLOW, cellpadding=2)), space(height=6)]
    return box if findings else []


def warnings_for(card: Card, folding: Folding, findings: list[Finding]) -> list[str]:
    """The brief forms of the findings that are about this card."""
    briefs = (
        f"⚠ {finding.brief}"
        for finding in findings
        if finding.value in card.parameters
        or (finding.value and folding.home.get(finding.value) is card)
    )
    return list(dict.fromkeys(briefs))
