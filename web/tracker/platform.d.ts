// What only some browsers have, and TypeScript's DOM library leaves out.

interface Navigator {
  globalPrivacyControl?: boolean;
  userAgentData?: {
    mobile: boolean;
    platform: string;
    brands: { brand: string; version: string }[];
    getHighEntropyValues(names: string[]): Promise<{ model?: string; platformVersion?: string }>;
  };
}

interface Document {
  prerendering?: boolean;
}
