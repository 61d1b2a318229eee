// The little that pages cannot do alone: refresh, go on with a search, confirm, and chime.
const CHIME_MS = 5000;
const TIMEOUT_MS = 15_000;
const one = (selector, within = document) => within.querySelector(selector);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Null if the server is down or the session has ended. */
async function fetchView(address) {
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const view = one('#view', new DOMParser().parseFromString(await response.text(), 'text/html'));
    // The work that the page was waiting for has been turned down.
    if (response.status === 400) location.replace(address);
    return response.ok ? view : null;
  } catch {
    return null;
  }
}

/** Keeps the keyboard's place. */
function replaceView(fresh) {
  const controls = (view) => [...view.querySelectorAll('a, button, input, select, summary')];
  const place = controls(one('#view')).indexOf(document.activeElement);
  one('#view').replaceWith(fresh);
  controls(fresh)[place]?.focus({ preventScroll: true });
}

function isBeingUsed(view) {
  const isChanged = (field) => field.value !== field.defaultValue || field.checked;
  return (
    one('input:focus, select:focus, details[open], :checked:not(option)', view) ||
    [...view.querySelectorAll('input:not([type=checkbox])')].some(isChanged) ||
    one('[data-touched]', view) ||
    (!getSelection().isCollapsed && !one('[data-waiting]', view))
  );
}

async function refresh() {
  for (
    let waitMs = Number(one('#view').dataset.refreshMs);
    waitMs > 0;
    waitMs = Number(one('#view').dataset.refreshMs)
  ) {
    await sleep(waitMs);
    if (document.hidden && !one('[data-waiting]')) continue;
    const fresh = await fetchView(location.href);
    one('#offline').hidden = fresh !== null;
    if (!fresh || isBeingUsed(one('#view'))) continue;
    one('#failure')?.remove();
    replaceView(fresh);
    chimeIfDue();
  }
}

/** A search that ran out of time before it filled its page says where to go on. */
async function searchOn() {
  for (let more = one('[data-search-on]'); more; more = one('[data-search-on]')) {
    const fresh = await fetchView(more.href);
    if (!fresh) return;
    const rows = [...document.querySelectorAll('#results tbody tr')];
    const results = one('#results', fresh);
    if (rows.length > 0 && !one('tbody', results)) one('.empty', results).replaceWith(one('#results .scroll'));
    else one('tbody', results)?.prepend(...rows);
    one('#results').replaceWith(results);
    if (results.querySelectorAll('tbody tr').length >= Number(more.dataset.searchOn)) return;
  }
}

let audio;
let chimedAt = 0;
let chimedFor;

/** A page that cannot tell whether orders wait sounds too, lower, so that an outage is never a quiet shop. */
function chimeIfDue() {
  const { waiting, latest } = one('[data-waiting]')?.dataset ?? {};
  if (waiting === undefined) return;
  audio ??= new AudioContext();
  const isOn = audio.state === 'running';
  one('#sound').hidden = isOn;
  document.title = document.title.replace(/^(\(\d+\) )?/, waiting > 0 ? `(${waiting}) ` : '');
  const notes = one('#offline').hidden ? waiting > 0 && [988, 784] : [330, 330];
  if (!isOn || !notes || (latest === chimedFor && Date.now() - chimedAt < CHIME_MS)) return;
  [chimedAt, chimedFor] = [Date.now(), latest];
  notes.forEach((frequency, index) => {
    const at = audio.currentTime + index * 0.35;
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
    volume.gain.setValueAtTime(0.5, at).exponentialRampToValueAtTime(0.001, at + 0.9);
    tone.connect(volume).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.9);
  });
}

document.addEventListener('click', ({ target }) => {
  audio?.resume().then(chimeIfDue);
  if (target.matches('[data-choose-all]')) {
    for (const box of target.form.querySelectorAll('[name=chosen]')) box.checked = target.checked;
  }
});
document.addEventListener(
  'change',
  ({ target }) => target.matches('select') && target.setAttribute('data-touched', ''),
);
document.addEventListener('submit', (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.addEventListener('keydown', (event) => {
  const search = one('[role=search] :is(input:not([type=hidden]), select)');
  if (event.key !== '/' || event.target.matches('input, select, textarea') || !search) return;
  event.preventDefault();
  search.focus();
});

// A link may bring the token in its fragment, which no server or log sees.
if (location.hash.startsWith('#token=')) {
  if (one('[name=token]')) one('[name=token]').value = decodeURIComponent(location.hash.slice('#token='.length));
  history.replaceState(null, '', location.pathname + location.search);
}
if (one('#view').dataset.refreshMs) setInterval(chimeIfDue, 1000);
chimeIfDue();
refresh();
searchOn();
