// Where the focus goes when what had it is gone. It stays visible, and on nothing that answers.

const take = (element) => element?.focus({ preventScroll: true });

export const hasFocus = (element) => element.contains(document.activeElement);

/** A heading has no ring when its page opens, but it has one now. */
export function focusHeading() {
  const heading = document.querySelector("h1");
  heading?.classList.add("ringed");
  take(heading);
}

/** The nearest card or column that can take the focus, so that Tab goes on from there. */
export function focusAround(element) {
  const around = element.closest('[tabindex="-1"]');
  take(around);
  if (around !== document.activeElement) focusHeading();
}

/** An item of a list. */
export const focusItem = (element) => take(element.querySelector("a, pre") ?? element);
