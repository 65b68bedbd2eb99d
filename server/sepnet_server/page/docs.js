// /docs on a server with keys. It sends the key that the page was given, or has the page ask for one.

import { address, authorization, send } from "./api.js";

try {
  SwaggerUIBundle({
    spec: await (await send(address(null, "openapi.json"))).json(),
    dom_id: "#swagger-ui",
    validatorUrl: null,
    requestInterceptor: (request) => Object.assign(request, { headers: { ...request.headers, ...authorization() } }),
  });
} catch (refusal) {
  if (refusal.status !== 401) throw refusal;
  location.replace(address(null, "", { then: "docs" }));
}
