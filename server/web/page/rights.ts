// Whether this user may change anything. The daemon enforces it; the page only avoids offering what it refuses.
import { Refusal, patiently, request } from "./api";
import { byId } from "./dom";

const FORBIDDEN = 403;
let allowed = true;

export const mayChange = () => allowed;

/** Disables each control that is marked data-changes, and those within such a form. */
export async function learnRights(): Promise<void> {
  allowed = await request("page/rights", {}, patiently()).then(
    () => true,
    (error) => !(error instanceof Refusal && error.status === FORBIDDEN),
  );
  byId("watching").hidden = allowed;
  const controls = "button[data-changes], [data-changes] :is(button, input)";
  for (const control of document.querySelectorAll(controls)) control.toggleAttribute("disabled", !allowed);
}
