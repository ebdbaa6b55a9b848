// Starts the npm package oidc-provider with one client, for the scenarios and the demo.
//
//   node provider.js SETTINGS_FILE
//
// Any password is right. The file is read again for each request about an account, so an edit takes effect at once.
"use strict";

const { generateKeyPairSync, randomBytes } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { Provider } = require("oidc-provider");

/**
 * @typedef {object} Settings
 * @property {string} issuer With the address and the port to listen at.
 * @property {string} secret That of the client `reins`.
 * @property {string} redirect
 * @property {Record<string, Record<string, unknown>>} accounts The claims, by login.
 * @property {{cert: string, key: string}} [tls] Paths.
 * @property {boolean} [refreshTokens]
 * @property {boolean} [claimsInIdToken] Otherwise only the UserInfo endpoint has them.
 * @property {boolean} [bareRefusals] Refuse a token with no body, as Glewlwyd does.
 */

/** @type {() => Settings} */
const read = () => JSON.parse(readFileSync(process.argv[2], "utf8"));
const { issuer, secret, redirect, tls, bareRefusals, refreshTokens = true, claimsInIdToken = true } = read();
const day = 24 * 3600;

const provider = new Provider(issuer, {
  clients: [{ client_id: "reins", client_secret: secret, redirect_uris: [redirect], grant_types: ["authorization_code", "refresh_token"] }],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username", "teams"], groups: ["groups"] },
  conformIdTokenClaims: !claimsInIdToken,
  cookies: { keys: [randomBytes(32).toString("hex")] },
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  issueRefreshToken: () => refreshTokens,
  // A token that is used twice then ends the whole grant.
  rotateRefreshToken: true,
  ttl: { AccessToken: 3600, IdToken: 3600, Interaction: 3600, RefreshToken: day, Session: day, Grant: day },
  findAccount(_, accountId) {
    const claims = read().accounts[accountId];
    return claims ? { accountId, claims: () => ({ ...claims, sub: accountId }) } : undefined;
  },
  // A company's own application asks for no consent.
  async loadExistingGrant({ oidc }) {
    const grant = new provider.Grant({ accountId: oidc.session.accountId, clientId: oidc.client.clientId });
    grant.addOIDCScope(oidc.params.scope);
    await grant.save();
    return grant;
  },
});

provider.use(async (context, next) => {
  await next();
  if (bareRefusals && context.path === "/token" && context.status === 400) context.body = "";
  // Its login page would load a font from elsewhere.
  context.set("Content-Security-Policy", "style-src 'unsafe-inline'");
});

const { hostname, port } = new URL(issuer);
const server = tls
  ? require("node:https").createServer({ cert: readFileSync(tls.cert), key: readFileSync(tls.key) }, provider.callback())
  : require("node:http").createServer(provider.callback());
server.listen(Number(port), hostname, () => console.log(`listening at ${issuer}`));
