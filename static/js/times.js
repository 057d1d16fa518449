// The server writes times in UTC. Here they get the viewer's zone, and ages stay current.

const UNITS = [["d", 86400], ["h", 3600], ["m", 60]];
const dayAndTime = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

function span(seconds) {
  // As in `span` in approvals/templatetags/calls.py
  const unit = UNITS.find(([, length]) => seconds >= (length === 86400 ? 2 * length : length));
  return unit ? `${Math.round(seconds / unit[1])}${unit[0]}` : "<1m";
}

export function showTimes(root = document) {
  const now = new Date();
  for (const element of root.querySelectorAll("time[data-as]")) {
    const moment = new Date(element.dateTime);
    const ago = (now - moment) / 1000;
    const isToday = moment.toDateString() === now.toDateString();
    const text = {
      age: () => (ago < 60 ? "just now" : `${span(ago)} ago`),
      left: () => `${span(-ago)} left`,
      clock: () => (isToday ? timeOnly : moment.getFullYear() === now.getFullYear() ? dayAndTime : inFull).format(moment),
    }[element.dataset.as]();
    if (element.textContent !== text) element.textContent = text;
    element.title ||= inFull.format(moment);
  }
}
