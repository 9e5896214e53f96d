// Where the shown observation is kept, and deleting it or its workspace.
import { type Observation, request } from "../api";
import { attempt, byId, setText } from "../dom";
import { count } from "../format";
import { titleOf } from "./night";

/** The question keeps to its subject, even if the page goes on to another observation meanwhile. */
function confirmDeleting(question: string, query: Record<string, string | number>): void {
  const dialog = byId<HTMLDialogElement>("deleting");
  setText(byId("deleting-question"), question);
  byId("deleting-no").onclick = () => dialog.close();
  byId("deleting-yes").onclick = () => {
    dialog.close();
    attempt("delete it", () => request("page/delete", query, { method: "POST" }));
  };
  dialog.showModal();
}

export function showStored(observation: Observation): void {
  const { id, night, workspace, frames, state } = observation;
  const open = state !== "finished";
  setText(byId("stored-facts"), `${id} · night of ${night}${workspace ? ` · workspace ${workspace}` : ""}`);
  byId("delete").onclick = () =>
    confirmDeleting(
      `Delete ${titleOf(observation)} (${id}), with its ${count(frames, "frame")} and its products?${
        open ? " It is not finished, and may still be taking frames." : ""
      }`,
      { observation: id, open: Number(open) },
    );
  byId("delete-workspace").hidden = workspace === "";
  byId("delete-workspace").onclick = () =>
    confirmDeleting(
      `Delete the workspace “${workspace}”, with all its observations, open ones too, and its calibrations?`,
      { workspace },
    );
}
