import { createECDH, createPrivateKey, hkdfSync, type KeyObject } from 'node:crypto';

/** The P-256 key of one of an authority's secrets. Browsers take no Ed25519 in certificates. */
export function keyOf(secret: Uint8Array): KeyObject {
  const scalar = Buffer.from(hkdfSync('sha256', secret, '', 'oigy authority key', 32));
  // Without its top bit, the number is below the order of the curve.
  scalar[0] = scalar.readUInt8(0) & 0x7f;
  const pair = createECDH('prime256v1');
  pair.setPrivateKey(scalar);
  const point = pair.getPublicKey();
  const [d, x, y] = [scalar, point.subarray(1, 33), point.subarray(33)].map((part) =>
    part.toString('base64url'),
  );
  return createPrivateKey({ format: 'jwk', key: { kty: 'EC', crv: 'P-256', d, x, y } });
}
