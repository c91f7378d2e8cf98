// Reads each job to its end with fetch, in Node or a browser, and posts the bodies back.
export async function run(base) {
  const texts = [];
  try {
    for (const job of await (await fetch(`${base}/jobs`)).json()) texts.push(await read(job));
  } finally {
    await fetch(`${base}/texts`, { method: "POST", body: JSON.stringify(texts) });
  }
}

async function read({ url, start, header, authorization }) {
  let text = "";
  for (let place = start; ; ) {
    const reply = await fetch(url + place, { headers: { authorization } });
    if (reply.status !== 200) return text;
    text += await reply.text();
    place = reply.headers.get(header);
  }
}
