import { explain, signIn } from "../api";
import { fill, h } from "../dom";
import { notice } from "../parts";

export function signInForm(why: string | undefined, done: () => void): HTMLElement {
  const alert = h("div", { role: "alert" }, why && notice("bad", why));
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password", placeholder: "ffk_…" });
  const submit = (event: Event): void => {
    event.preventDefault();
    signIn(token.value).then(done, (error: unknown) => {
      fill(alert, notice("bad", explain(error)));
      token.select();
    });
  };
  return h(
    "main.signin",
    {},
    h("img", { src: "console.svg", alt: "" }),
    h("h1", {}, "Sign in to Footfall"),
    h("form.card", { submit }, alert, h("label", { for: "token" }, "Token"), token, h("button.button.primary", {}, "Sign in")),
    h(
      "p.muted",
      {},
      "Use the token in the file ",
      h("code", {}, "admin-token"),
      " of the data folder, or one that may read every topic. It is kept until you close this tab.",
    ),
  );
}
