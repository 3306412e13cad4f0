"""KServe's REST client, against the server of TestKServeClient."""

import unittest
from itertools import product
from typing import Any

import numpy as np
from httpx import HTTPStatusError
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput
from samples import ADDRESS, ELEMENTS, MIXED, MIXED_RESULTS, NON_FINITE, Array, bits, key, shaped

URL = f"http://{ADDRESS}"


def given(name: str, datatype: str, array: Array, binary: bool) -> Any:
    tensor = InferInput(name, list(array.shape), datatype)
    tensor.set_data_from_numpy(array, binary_data=binary)
    return tensor


class KServe(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        self.client = await self.enterAsyncContext(InferenceRESTClient(RESTConfig(protocol="v2")))

    async def infer(self, model: str, inputs: list[Any], binary: bool, **options: Any) -> Any:
        request = InferRequest(model, inputs, parameters={"binary_data_output": binary}, **options)
        return await self.client.infer(URL, request, model, headers=key())

    async def test_health(self) -> None:
        self.assertIs(await self.client.is_server_live(URL), True)
        self.assertIs(await self.client.is_server_ready(URL), True)
        self.assertTrue(await self.client.is_model_ready(URL, "mixed"))
        self.assertFalse(await self.client.is_model_ready(URL, "absent"))

    async def test_every_datatype(self) -> None:
        for datatype in sorted(ELEMENTS.keys() - {"BF16"}):  # which the client does not know
            for array, binary_in, binary_out in product(shaped(datatype), [True, False], [True, False]):
                if datatype == "FP16" and not binary_in:  # which it will not send
                    continue
                with self.subTest(datatype, shape=array.shape, binary_in=binary_in, binary_out=binary_out):
                    response = await self.infer(datatype, [given("x", datatype, array, binary_in)], binary_out)
                    self.assertEqual(bits(response.outputs[0].as_numpy()), bits(array))

    async def test_non_finite(self) -> None:
        for binary in (True, False):
            response = await self.infer("FP32", [given("x", "FP32", NON_FINITE, True)], binary)
            np.testing.assert_array_equal(response.outputs[0].as_numpy(), NON_FINITE)
        with self.assertRaisesRegex(HTTPStatusError, "element 0 is null"):  # as the client writes all three
            await self.infer("FP32", [given("x", "FP32", NON_FINITE, False)], False)

    async def test_chosen_outputs(self) -> None:
        for binary in (True, False):
            inputs = [given(name, *MIXED[name], binary) for name in MIXED]
            outputs = [RequestedOutput("transposed", {"binary_data": not binary}), RequestedOutput("negated")]
            response = await self.infer("mixed", inputs, binary, request_id="r1", request_outputs=outputs)
            self.assertEqual((response.id, response.model_name), ("r1", "mixed"))
            self.assertEqual(
                [(output.name, bits(output.as_numpy())) for output in response.outputs],
                [(output.name, bits(MIXED_RESULTS[output.name])) for output in outputs],
            )

    async def test_nested_lists(self) -> None:
        response = await self.infer("INT32", [InferInput("x", [2, 2], "INT32", [[1, 2], [3, 4]])], False)
        self.assertEqual(response.outputs[0].as_numpy().tolist(), [[1, 2], [3, 4]])
        with self.assertRaisesRegex(HTTPStatusError, '^input "x": the data is ragged.*\'400 '):
            await self.infer("INT32", [InferInput("x", [2, 2], "INT32", [[1], [2, 3, 4]])], False)

    async def test_absent_model(self) -> None:
        with self.assertRaisesRegex(HTTPStatusError, '^there is no model "absent".*\'404 '):
            await self.infer("absent", [InferInput("x", [1], "INT32", [1])], False)


if __name__ == "__main__":
    unittest.main()
