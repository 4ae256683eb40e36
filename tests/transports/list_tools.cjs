// Lists a server's tools with the official TypeScript client: list_tools.cjs COMMAND [ARGUMENT]...
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main([command, ...args]) {
  const client = new Client({ name: "test", version: "0" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  try {
    // This compiles each output schema. Clients that check arguments compile these patterns too.
    const { tools } = await client.listTools();
    JSON.stringify(tools, (key, value) => {
      if (key === "pattern" && typeof value === "string") new RegExp(value, "u");
      if (value?.type === "array" && !value.items) throw new Error("an array has no items");
      return value;
    });
    console.log(tools.length);
  } finally {
    await client.close();
  }
}

main(process.argv.slice(2));
