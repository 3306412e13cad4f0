"""NVIDIA's tritonclient, against the server of TestTritonClient."""

import unittest
from itertools import product
from typing import Any

import numpy as np
from samples import ADDRESS, ELEMENTS, MIXED, MIXED_RESULTS, NON_FINITE, Array, bits, key, shaped
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException


def given(name: str, datatype: str, array: Array, binary: bool) -> Any:
    return InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary_data=binary)


class Triton(unittest.TestCase):
    def setUp(self) -> None:
        self.client = self.enterContext(InferenceServerClient(ADDRESS, concurrency=4))

    def echo(self, datatype: str, array: Array, binary_in: bool, binary_out: bool, **options: Any) -> Any:
        inputs, outputs = [given("x", datatype, array, binary_in)], [InferRequestedOutput("y", binary_out)]
        result = self.client.infer(datatype, inputs, outputs=outputs, headers=key(), **options)
        self.assertEqual("data" in result.get_output("y"), not binary_out)
        return result.as_numpy("y")

    def test_health(self) -> None:
        self.assertTrue(self.client.is_server_live())
        self.assertTrue(self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("mixed"))
        self.assertTrue(self.client.is_model_ready("mixed", "1"))
        self.assertFalse(self.client.is_model_ready("mixed", "2"))
        self.assertFalse(self.client.is_model_ready("absent"))

    def test_metadata(self) -> None:
        self.assertEqual(self.client.get_server_metadata(key())["extensions"], ["binary_tensor_data"])
        model = self.client.get_model_metadata("mixed", "1", key())
        self.assertEqual(model["inputs"][2], {"name": "matrix", "datatype": "FP64", "shape": [-1, 3]})
        self.assertEqual([output["name"] for output in model["outputs"]], list(MIXED_RESULTS))

    def test_every_datatype(self) -> None:
        for datatype in ELEMENTS:
            forms = [True] if datatype == "BF16" else [True, False]  # the client has no JSON for it
            for array, binary_in, binary_out in product(shaped(datatype), forms, forms):
                with self.subTest(datatype, shape=array.shape, binary_in=binary_in, binary_out=binary_out):
                    self.assertEqual(bits(self.echo(datatype, array, binary_in, binary_out)), bits(array))

    def test_non_finite(self) -> None:
        for binary_in, binary_out in product([True, False], repeat=2):
            np.testing.assert_array_equal(self.echo("FP32", NON_FINITE, binary_in, binary_out), NON_FINITE)

    def test_bytes_that_are_no_text(self) -> None:
        array = np.array([bytes(range(256))], object)
        self.assertEqual(bits(self.echo("BYTES", array, True, True)), bits(array))
        with self.assertRaisesRegex(InferenceServerException, "ask for binary data"):
            self.echo("BYTES", array, True, False)

    def test_forms_mix_in_one_request(self) -> None:
        for forms in product([True, False], repeat=3):
            inputs = [given(name, *MIXED[name], binary) for name, binary in zip(MIXED, forms, strict=True)]
            named = list(map(InferRequestedOutput, reversed(MIXED_RESULTS), forms))
            for outputs in (None, named):
                result = self.client.infer("mixed", inputs, "1", outputs, request_id="r1", priority=1, headers=key())
                self.assertEqual(result.get_response()["id"], "r1")
                for name, want in MIXED_RESULTS.items():
                    self.assertEqual(bits(result.as_numpy(name)), bits(want))

    def test_compression(self) -> None:
        array = np.arange(50_000, dtype=np.int32)
        for method, binary in product(["gzip", "deflate"], [True, False]):
            options = {"request_compression_algorithm": method, "response_compression_algorithm": method}
            self.assertEqual(bits(self.echo("INT32", array, binary, binary, **options)), bits(array))

    def test_requests_at_once(self) -> None:
        arrays = [np.full(i, i, np.int64) for i in range(1, 9)]
        pending = [self.client.async_infer("INT64", [given("x", "INT64", a, True)], headers=key()) for a in arrays]
        self.assertEqual([bits(p.get_result().as_numpy("y")) for p in pending], list(map(bits, arrays)))

    def test_errors(self) -> None:
        small, large = np.zeros(2, np.float32), np.zeros(2 << 20, np.float32)
        for model, array, headers, status, message in (
            ("FP64", small, key(), "400", 'input "x": want float64'),
            ("FP32", small, None, "401", "the API key is missing"),
            ("absent", small, key(), "404", 'there is no model "absent"'),
            ("FP32", large, key(), "413", "the body is over the limit"),
        ):
            with self.subTest(status):
                with self.assertRaises(InferenceServerException) as caught:
                    self.client.infer(model, [given("x", "FP32", array, True)], headers=headers)
                self.assertEqual(caught.exception.status(), status)
                self.assertIn(message, caught.exception.message())


if __name__ == "__main__":
    unittest.main()
