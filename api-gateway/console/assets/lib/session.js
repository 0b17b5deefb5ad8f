// Who is signed in. The key lasts as long as the tab, and goes nowhere but in a header.

const STORAGE_NAME = "warren.key";
const ROLES = ["member", "admin", "operator"];

class Session extends EventTarget {
  /** @type {?{id: string, name: ?string, tenant: string, role: string}} */
  identity = null;
  /** Why the last session ended, unless the user ended it. */
  notice = "";

  get key() {
    return sessionStorage.getItem(STORAGE_NAME);
  }

  /** The key's role, and those below it. */
  get roles() {
    return ROLES.slice(0, ROLES.indexOf(this.identity.role) + 1);
  }

  begin(key, identity) {
    sessionStorage.setItem(STORAGE_NAME, key);
    this.identity = identity;
    this.notice = "";
    this.dispatchEvent(new Event("change"));
  }

  end(notice = "") {
    // Pages tidy up while they still have the key.
    this.identity = null;
    this.notice = notice;
    this.dispatchEvent(new Event("change"));
    sessionStorage.removeItem(STORAGE_NAME);
  }
}

export const session = new Session();
