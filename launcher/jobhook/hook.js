// The runner can start only a script as its container hook. This one hands over
// to the launcher, and tells it which node binary runs the stock hook.
const { spawn } = require('child_process')

const child = spawn(`${__dirname}/launcher`, ['hook', process.execPath], { stdio: 'inherit' })
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => child.kill(signal))
child.on('exit', code => process.exit(code ?? 1))
