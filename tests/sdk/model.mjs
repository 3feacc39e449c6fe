// The scripted model as a process. usage: model.mjs SCRIPT. It prints its address, and ends when its input does.
import { startModel } from "../hosts/model.mjs";

console.log((await startModel(JSON.parse(process.argv[2]))).url);
process.stdin.on("end", () => process.exit(0)).resume();
