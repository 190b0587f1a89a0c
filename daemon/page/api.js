// The server, and what every view knows of it.

export const site = { status: null, features: [], names: new Map() };

export const query = (values) => {
  const text = `${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""))}`;
  return text && `?${text}`;
};

export const address = (path, values = {}) => `api/v1/${path}${query(values)}`;

async function request(url, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { ...options, headers });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail?.[0]?.msg ?? detail ?? `the server answered ${response.status}`);
}

export const get = async (path, values) => (await request(address(path, values))).json();

export async function send(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(address(path), { method, headers, body: JSON.stringify(body) })).json();
}

// Through fetch, so that a refusal is told in words and not saved as a file.
export async function download(name, values) {
  const response = await request(address(`tables/${name}`, values));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `socioscope-${site.status.simulated ? "simulated-" : ""}${name}.${values.format ?? "csv"}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Asks until the server has worked out `field`, or nobody is looking at `element` any more.
export async function patiently(path, values, field, element) {
  for (;;) {
    const answer = (await get(path, values))[field];
    if (answer) return answer;
    await new Promise((resolve) => setTimeout(resolve, 600));
    if (!element.isConnected) return [];
  }
}

// A region's latest `wanted` windows, from as many pages as that takes.
export async function readSeries(values, wanted) {
  let whole = await get("series", { ...values, limit: Math.min(wanted, 500) });
  while (whole.earlier && whole.windows.length < wanted) {
    const limit = Math.min(wanted - whole.windows.length, 500);
    const part = await get("series", { ...values, until: whole.earlier, limit });
    for (const key in part) if (Array.isArray(part[key])) part[key].push(...whole[key]);
    whole = part;
  }
  return whole;
}

export async function loadRegions() {
  site.features = (await get("regions")).features;
  const own = site.features.map((feature) => [feature.id, feature.properties.name]);
  site.names = new Map([["all", "All regions"], ...own, ["elsewhere", "Elsewhere"]]);
}
