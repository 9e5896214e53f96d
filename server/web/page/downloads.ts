// A link to a download is fetched by the page, since the browser would replace the page with a refusal.
import { send, unanswered } from "./api";
import { attempt, make } from "./dom";

/** Time enough for the browser to have begun saving. */
const KEEP_MS = 60_000;

async function save(link: HTMLAnchorElement): Promise<void> {
  link.setAttribute("aria-busy", "true");
  try {
    const response = await send(link.getAttribute("href") ?? "");
    if (link.hasAttribute("data-streamed")) {
      // It may be too large to hold. Now that it is known not to be refused, the browser can save it as it comes.
      await response.body?.cancel();
      Object.assign(make("a"), { href: link.href, download: "" }).click();
      return;
    }
    const href = URL.createObjectURL(await response.blob().catch(unanswered));
    const download = /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "";
    Object.assign(make("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
  } finally {
    link.removeAttribute("aria-busy");
  }
}

export function handleDownloads(): void {
  addEventListener("click", (event) => {
    const link = (event.target as Element).closest<HTMLAnchorElement>('a[href^="download/"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (!link.hasAttribute("aria-busy")) attempt("download it", () => save(link));
  });
}
