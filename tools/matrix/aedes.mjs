// aedes with its defaults, which keep sessions in memory: node aedes.mjs PORT
import { createServer } from 'node:net'
import { Aedes } from 'aedes'

const broker = await Aedes.createBroker()
const server = createServer(broker.handle).listen(Number(process.argv[2]), '127.0.0.1')
process.on('SIGTERM', () => {
  server.close()
  broker.close(() => process.exit())
})
