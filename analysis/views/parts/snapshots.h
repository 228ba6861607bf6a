// Which of a run's snapshots the views look at.
#pragma once

namespace memlog {

class Snapshots {};

}  // namespace memlog
