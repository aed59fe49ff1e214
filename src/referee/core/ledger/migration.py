"""Reads a ledger of format 1 as one of format 2.

Format 1 had no record for a dropped keep, only a sentence on the verification. This is the one place where such
sentences are read. They are quoted here as those releases wrote them, and must not follow today's wording.
"""

from referee.core.ledger.records import FORMAT, Drop, DropReason, Excluded, Revoked, Trial, Verification

_FORMAT_1_PHRASES = {
    "it was left out on request": DropReason.REQUESTED,
    "it does not apply without trial": DropReason.DEPENDENT,
    "the evaluator's fingerprint differs": DropReason.EVALUATOR_CHANGED,
    "output_changed: ": DropReason.OUTPUT_CHANGED,
    "check_failed: ": DropReason.CHECK_FAILED,
    "crash: ": DropReason.CRASH,
    "constraint: ": DropReason.CONSTRAINT,
}


def drops_of(verification: Verification, keeps: list[Trial]) -> list[Drop]:
    """Returns the records that a verification of format 1 would have today."""
    notes = {part.number: part.note for part in verification.contributions if part.dropped}
    if verification.status == "rejected":
        notes = {keep.number: verification.reason for keep in keeps} | notes
    return [_drop(number, note) for number, note in notes.items()]


def _drop(number: int, note: str) -> Drop:
    reason = next((reason for phrase, reason in _FORMAT_1_PHRASES.items() if phrase in note), DropReason.NO_GAIN)
    record_type = Excluded if reason is DropReason.REQUESTED else Revoked
    return record_type(number=number, reason=reason, detail=note)


def with_current_format(ledger: bytes) -> bytes:
    """Raises the format in the first line, without changing its length.

    That is done when a ledger gets its first record that format 1 lacks. An older release then asks for an upgrade,
    where it would have called the file damaged.
    """
    first_line, newline, rest = ledger.partition(b"\n")
    return first_line.replace(b'"format": 1,', b'"format": %d,' % FORMAT, 1) + newline + rest
