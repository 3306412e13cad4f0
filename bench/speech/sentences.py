"""Sentences to be spoken, put together from parts by a seeded generator."""

import random
from collections.abc import Iterator

PEOPLE = """the night nurse; our oldest customer; a young engineer; my sister's teacher; the captain of the ferry;
the woman who runs the bakery; a tired journalist; the new librarian; his grandfather; the mayor's assistant;
an honest mechanic; the referee; one of the students; a farmer from the next valley; the second violinist;
the doctor on duty; her landlord; a visiting astronomer; the last passenger; the museum's director"""
DEEDS = """found a silver key under the carpet; refused to sign the contract; painted the kitchen a pale yellow;
counted the boxes in the warehouse; wrote a long letter to the bank; repaired the roof of the old chapel;
ordered soup and a glass of water; photographed a family of foxes; translated the instructions into French;
forgot the password to the laboratory; planted cherry trees along the river; measured the depth of the harbor;
borrowed a bicycle from a stranger; explained how vaccines are tested; sold the piano for almost nothing;
carried the luggage up the stairs; questioned the results of the election; drew a map of the island;
switched off the electricity; rehearsed the speech in front of a mirror; canceled the flight to Chicago;
discovered a mistake in the budget; taught the children to swim; followed the tracks through the forest"""
TIMES = """On Tuesday morning; Shortly after midnight; Before the storm arrived; During the summer holidays;
Three years ago; At the end of October; While everyone else was asleep; As soon as the meeting ended;
Last winter; Against all advice; For the first time in months; Once the guests had gone home; Early in the spring"""
REASONS = """because nobody else would do it; although the weather was getting worse; and then went back to work;
without telling the neighbors; since the price of fuel had doubled; but it made very little difference;
so that the others could rest; even though the shops were already closed; which surprised the whole village;
until the police asked for an explanation; as the law requires; while the radio played in the background"""
REMARKS = """That seems unlikely to me; Please read the next page aloud; Nothing could be simpler;
We should have left earlier; Thank you for waiting; It was a difficult decision; The rest is history;
Let me put it another way; Nobody was hurt; I remember it clearly; There is more to the story; Listen carefully;
Water expands when it freezes; The train is running late again; Most of the evidence points the other way"""
FORMS = [
    "{time}, {person} {deed}.",
    "{person} {deed}, {reason}.",
    "{time}, {person} {deed}, {reason}.",
    "Is it true that {person} {deed}?",
    "According to {other}, {person} {deed}.",
    "When {other} {second_deed}, {person} {deed}.",
    "{remark}.",
]


def shuffled(parts: str, generator: random.Random) -> Iterator[str]:
    """Yields every part once before any comes again."""
    while True:
        deck = [part.strip() for part in parts.split(";")]
        generator.shuffle(deck)
        yield from deck


def sentences(generator: random.Random) -> Iterator[str]:
    people, deeds, times, reasons, remarks = (shuffled(p, generator) for p in (PEOPLE, DEEDS, TIMES, REASONS, REMARKS))
    while True:
        sentence = generator.choice(FORMS).format(
            time=next(times),
            person=next(people),
            other=next(people),
            deed=next(deeds),
            second_deed=next(deeds),
            reason=next(reasons),
            remark=next(remarks),
        )
        yield sentence[0].upper() + sentence[1:]
