"""Cohere's client, against the server of TestClientsOfTheCommand, whose reranker likes c best and a least."""

import os
import unittest

import cohere


class Cohere(unittest.TestCase):
    def setUp(self) -> None:
        self.client = cohere.ClientV2(api_key=os.environ["KEY"], base_url=f"http://{os.environ['ADDRESS']}")

    def test_rerank(self) -> None:
        response = self.client.rerank(model="rank", query="a", documents=["a", "c", "b"], top_n=2)
        self.assertEqual([result.index for result in response.results], [1, 2])

    def test_error(self) -> None:
        with self.assertRaises(cohere.NotFoundError) as caught:
            self.client.rerank(model="absent", query="a", documents=["a"])
        self.assertIn("no model", caught.exception.body["message"])


if __name__ == "__main__":
    unittest.main()
