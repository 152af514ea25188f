// Moves the focus when its element goes away: visibly, and never to a button that answers a prompt.

const take = (element) => element?.focus({ preventScroll: true });

export const hasFocus = (element) => element.contains(document.activeElement);

/** Focuses the page's heading, with the focus ring that it lacks when the page opens. */
export function focusHeading() {
  const heading = document.querySelector("h1");
  heading?.classList.add("ringed");
  take(heading);
}

/** Focuses the nearest card or column that can take the focus, so that Tab goes on from there. */
export function focusAround(element) {
  const around = element.closest('[tabindex="-1"]');
  take(around);
  if (around !== document.activeElement) focusHeading();
}

/** Focuses a list's item, or the first link or value in it. */
export const focusItem = (element) => take(element.querySelector("a, pre") ?? element);
