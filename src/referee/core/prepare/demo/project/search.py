"""A tiny search engine."""

LIMIT = 20


class Index:
    def __init__(self, documents):
        """Each document is a pair of its words and its popularity."""
        self.popularity = [popularity for _, popularity in documents]
        self.postings = {}
        for number, (words, _) in enumerate(documents):
            for word in words:
                self.postings.setdefault(word, []).append(number)

    def search(self, query):
        """The 20 most popular documents that hold the word. Among equals, the oldest comes first."""
        word = query.strip().lower()
        popularity = self.popularity
        matches = self.postings.get(word, [])
        ranked = sorted(matches, key=lambda number: (-popularity[number], number))
        return ranked[:LIMIT]
